// A Site in a private network, with the servers of hosts.py.
//
// api, other, a.cdn and six (IPv6 alone) under example.com, and unsigned.example.org, are public;
// inner.example.com is 10.0.0.5 and loop.example.com is 127.0.0.1. The servers' certificate is for
// *.example.com, and its authority is the host's SSL_CERT_FILE.
#pragma once

#include <list>
#include <string>

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {

inline constexpr const char* kToken = "made-up-token-0123456789";

class World {
 public:
  World();

  // Writes p.cordon. `rules` start on line 2, and the folder "shared", if there is one, is at
  // /shared.
  void Network(const std::string& rules, const std::string& rest = "") const;

  // Runs a program in the sandbox, after definitions of `dial`, `ask` and `outcome`.
  ProcessResult Python(const std::string& program) const { return site.Run(PythonLine(program)); }
  static Words PythonLine(const std::string& program);

  // Starts more servers, from a script beside hosts.py. It prints "ready" once they listen.
  void Serve(const std::string& script);

  // Runs a script on the servers' side, in their folder.
  void Prepare(const std::string& script) const;

  std::string Log() const;  // What has reached the servers.

  // The last run's events, without the interim lines of long-lived connections and requests.
  Words Events(const std::string& kind, Words fields) const;

  Site site;

 private:
  Scratch folder_;
  std::list<Process> servers_;
};

}  // namespace cordon::testing
