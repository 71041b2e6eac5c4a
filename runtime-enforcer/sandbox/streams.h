// A descriptor lets its holder change the file's mode and times, even if it is open only for
// reading, and Landlock does not cover that. So the workload gets such a standard stream reopened
// through a read-only mount.
#pragma once

#include <array>

#include "runtime-enforcer/sandbox/launch_spec.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// Opens /dev/null on each closed standard stream, so that no file of Cordon's own takes its place,
// and refuses a folder, through which the workload could reach the host's files.
llvm::Error CheckStandardStreams();

// For a workload that inherits the streams themselves. A socket stays in the network namespace
// where it was made, and its holder can disconnect it and connect it elsewhere.
llvm::Error RefuseNetworkStreams();

std::array<StreamSpec, 3> DescribeStreams();

// Closes our standard input and output, so that their peers notice at once when the workload closes
// them.
void ReleaseStreams();

// Runs in init, and does not allocate.
class ReopenedStreams {
 public:
  // Call it while the host's files are still reachable. `self` is the host's /proc/self.
  bool ReopenFiles(const std::array<StreamSpec, 3>& streams, int self);
  // Call it inside the new root.
  static bool ReopenDevices(const std::array<StreamSpec, 3>& streams);
  // Leaves the caller's descriptors where the workload stopped reading.
  void ReturnOffsets() const;

 private:
  std::array<UniqueFd, 3> originals_;
  std::array<UniqueFd, 3> copies_;
};

}  // namespace cordon::enforcer
