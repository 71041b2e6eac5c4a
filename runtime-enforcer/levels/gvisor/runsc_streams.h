// Replaces runsc's standard streams, and gets the real ones back to the monitor.
//
// Without a terminal, runsc's standard input is the channel to init, and its output goes to a file.
// With one, runsc needs the terminal on all three streams, so init connects to a socket instead.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/sandbox/launch_spec.h"

namespace cordon::enforcer::gvisor {

class RunscStreams {
 public:
  // Makes the sockets, and adds the hooks that hand them to runsc.
  llvm::Error Open(LaunchSpec& launch);

  // Calls `take` with the workload's three streams, unless the outer sandbox fails first.
  void AwaitStreams(LiveRun& run, std::function<llvm::Error(std::vector<UniqueFd>)> take);
  // Calls `take` with the monitor's end of the channel to init, now or once init has connected.
  llvm::Error AwaitChannel(LiveRun& run, std::function<llvm::Error(UniqueFd)> take);

  // `root` is the outer sandbox's root, as the monitor sees it.
  void OpenLog(const std::string& root);
  // ", saying: " and the first line of runsc's complaint, or "".
  std::string Complaint() const;

 private:
  SocketPair channel_;
  UniqueFd listener_;  // Used in place of `channel_` if there is a terminal.
  SocketPair streams_;
  UniqueFd output_;
  UniqueFd log_;
};

}  // namespace cordon::enforcer::gvisor
