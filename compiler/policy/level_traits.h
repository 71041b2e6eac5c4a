// What each isolation level can do. Code outside runtime-enforcer/levels asks this table for the
// property that it depends on, and compares levels only to tell which is stronger.
#pragma once

#include <array>
#include <chrono>

#include "compiler/policy/policy.h"

namespace cordon {

// What keeps the workload from the files that the policy does not grant.
enum class FileWall { kNone, kLandlock, kMounts };

struct LevelTraits {
  Isolation level = Isolation::kLanguage;
  FileWall files = FileWall::kNone;
  // It runs Python code and no other program.
  bool only_python = false;
  // The workload has its own processes and network. The gateway and detaching need that.
  bool has_namespaces = false;
  // The host's kernel sees only a runtime, which has to boot. The host's devices and the Python
  // guard do not reach the workload.
  bool has_own_kernel = false;
  // The runtime shows its own /sys, whatever the policy mounts.
  bool has_own_sys = false;
  // The runtime enforces `pids` and `file-size`. On the host they would limit the runtime itself.
  bool limits_pids_and_file_size = false;
  // It is a virtual machine: the `vm` section applies, and it has its own cgroups and network card.
  bool is_machine = false;
  // Time for the call server to obey before the sandbox is ended.
  std::chrono::milliseconds call_patience{};
};

// In the order of Isolation.
inline constexpr std::array kLevelTraits = {
    LevelTraits{.level = Isolation::kLanguage, .files = FileWall::kNone, .only_python = true},
    LevelTraits{.level = Isolation::kProcess, .files = FileWall::kLandlock},
    LevelTraits{.level = Isolation::kNamespace,
                .files = FileWall::kMounts,
                .has_namespaces = true,
                .call_patience = std::chrono::seconds(3)},
    LevelTraits{.level = Isolation::kGvisor,
                .files = FileWall::kMounts,
                .has_namespaces = true,
                .has_own_kernel = true,
                .has_own_sys = true,
                .limits_pids_and_file_size = true,
                .call_patience = std::chrono::seconds(5)},
    LevelTraits{.level = Isolation::kMicrovm,
                .files = FileWall::kMounts,
                .has_namespaces = true,
                .has_own_kernel = true,
                .is_machine = true,
                .call_patience = std::chrono::seconds(15)},
};

constexpr const LevelTraits& TraitsOf(Isolation level) {
  return kLevelTraits.at(static_cast<size_t>(level));
}

static_assert(
    [] {
      for (const LevelTraits& row : kLevelTraits) {
        if (&TraitsOf(row.level) != &row) return false;
      }
      return true;
    }(),
    "the rows are in the order of Isolation");

}  // namespace cordon
