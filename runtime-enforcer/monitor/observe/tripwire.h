// Sees refused lookups without stopping the calls that succeed. The folders around the mounts, the
// layer beneath the private home and the covers of hidden names are a small FUSE file system. A
// lookup inside a mount never leaves the kernel. One that misses, or meets a hidden name, arrives
// here with its thread. The file system holds nothing of the host's, so it enforces nothing.
//
// The monitor looks paths up in the sandbox too, so a thread of its own answers. That thread never
// waits for the monitor's main thread, whose lookup may be waiting behind the workload's, so it
// counts a flood instead of slowing it. Nor do they share descriptors. If they did, a killed
// monitor could wait forever for an answer from a device that it still held open.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/observe/trip.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/sandbox/launch_spec.h"
#include "support/error.h"

namespace cordon::enforcer {

class Tripwire {
 public:
  // Whether this host allows one, and these mounts have a use for it.
  static bool Fits(const std::vector<MountStep>& steps);

  // Changes `launch` so that init lays the tripwire. `home` is the workload's. The observer sees
  // the calls that the guards in `stopped` match by itself.
  static llvm::Expected<std::unique_ptr<Tripwire>> Plan(LaunchSpec& launch, const std::string& home,
                                                        std::vector<SyscallRule> stopped);

  // Call it once init exists. The thread ends when the last use of the file system does.
  void OnLaunched() { sockets_.far.Reset(); }
  // Lookups before this are Cordon's own.
  void Arm();

  // Readable when there may be trips.
  int fd() const { return bell_.get(); }
  bool has_trips() const;
  std::deque<Trip> Take();

 private:
  struct Shared;

  llvm::Error Start();

  std::shared_ptr<Shared> shared_;
  SocketPair sockets_;
  UniqueFd bell_;
};

}  // namespace cordon::enforcer
