// A small process that forks the monitors for the server. It is forked before any client connects,
// so a monitor holds nothing of the clients', and its start costs the same however large the server
// has grown. The launcher and the monitors have a session of their own, so they outlive a signal to
// the server's group and can still sign their records.
#pragma once

#include <memory>
#include <string>

#include "runtime-enforcer/run/run.h"
#include "support/child_process.h"

namespace cordon::enforcer::serve {

class Launcher {
 public:
  // The arguments are for MonitorServed. The caller must have one thread.
  static llvm::Expected<Launcher> Start(RunRequest& request, const std::string& socket);

  // The server's end of a new monitor's channel. It does not wait for the monitor.
  llvm::Expected<UniqueFd> Launch() const;

  int pidfd() const { return process_.pidfd(); }

 private:
  Launcher(ChildProcess process, UniqueFd socket)
      : process_(std::move(process)), socket_(std::move(socket)) {}

  ChildProcess process_;
  UniqueFd socket_;
};

}  // namespace cordon::enforcer::serve
