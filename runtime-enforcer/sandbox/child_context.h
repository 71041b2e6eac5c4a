// What init and the workload's process inherit from the monitor besides the LaunchSpec.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime-enforcer/sandbox/launch_failure.h"

namespace cordon::enforcer {

// Memory that the workload's process shares with init until it executes the command. Once its
// filter is loaded, the process may have no syscall with which to report.
struct Handoff {
  std::atomic<int> listener = -1;
  std::atomic<bool> failed = false;
  LaunchFailure failure;
};

struct IdMaps {
  std::string users;
  std::string groups;
};

struct ChildContext {
  const LaunchSpec& spec;
  int channel = -1;
  int start_gate = -1;  // Readable once the monitor watches the workload's process.
  // Marks Cordon's own calls under the filter, in their sixth argument. execve clears the registers
  // and replaces the memory, so the workload never learns it.
  uint64_t cookie = 0;
  IdMaps outer_ids;  // The maps of the namespace in which init builds the mounts.
  IdMaps inner_ids;
  std::vector<int> kept;  // The descriptors above 2 that init keeps, in rising order.
  std::vector<char*> argv;
  std::vector<char*> envp;
  std::vector<int> trees;
  std::span<char> caller_strings;  // The monitor's own arguments and environment.
};

}  // namespace cordon::enforcer
