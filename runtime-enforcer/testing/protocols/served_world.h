// A World with one more server, from this folder, at api.example.com:8443. It offers HTTP/2, which
// git, git-lfs and curl then choose.
#pragma once

#include <list>

#include "runtime-enforcer/testing/network/world.h"

namespace cordon::testing {

class ServedWorld : public World {
 public:
  ServedWorld(const std::string& python, const std::string& program) {
    const Scratch scratch;
    Prepare("printf %s \"$PWD\" > " + scratch / "folder");
    const std::string folder = Read(scratch / "folder");
    const std::string here = SourcePath("runtime-enforcer/testing/protocols") + "/";
    peers_.emplace_back(Words{python, "-I", here + program, folder, "8444"});
    peers_.emplace_back(Words{"node", here + "http2_front.js", folder});
    for (Process& peer : peers_)
      REQUIRE(Eventually([&] { return peer.OutputSoFar() == "ready\n"; }));
  }

  // The lines of a block for that server, from line 3 of p.cordon.
  static std::string Block(const std::string& lines) {
    return "allow \"api.example.com:8443\" {\n" + lines + "\n}";
  }

 private:
  std::list<Process> peers_;
};

// An approver that keeps each question in the file `asked`, and answers `no` to those that have
// `refused` in them.
inline Words Approver(const Site& site, const std::string& refused) {
  return {"--approver", "echo \"$CORDON_QUESTION\" | tee -a " + site / "asked" + " | grep -q " +
                            refused + " && echo no || echo once"};
}

}  // namespace cordon::testing
