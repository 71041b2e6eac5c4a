// All that the sandbox's processes need between `clone` and `execve`, worked out beforehand,
// because they may not allocate.
#pragma once

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/filter_spec.h"
#include "compiler/policy/policy.h"
#include "runtime-enforcer/sandbox/child_hook.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

// The sandbox's own terminal, which stands in for the user's.
struct TerminalSpec {
  std::array<bool, 3> replaces{};  // Which standard streams it replaces.
  termios settings{};
  winsize size{};
  TerminalAccess access = TerminalAccess::kFiltered;
};

// How to reopen a standard stream. With neither a file nor a device, it is passed on as it is.
struct StreamSpec {
  std::string file;
  const char* device = nullptr;
  int access = 0;
};

// Where an outer sandbox holds the workload's view.
inline constexpr const char* kViewFolder = "/view";

// The parts of the sandbox that the monitor serves over FUSE. See monitor/observe/tripwire.h.
struct TripwireSpec {
  int socket = -1;  // Init sends the FUSE device over it, and then its pid namespace.
  // By step: the root, the private home, and covers. All but the root have a node of their own,
  // named by the step's index, in the folder that /proc is then mounted over.
  std::vector<bool> serves;
};

struct LaunchSpec {
  // If false, as at level `process`, the mounts only describe what Landlock should grant.
  bool has_namespaces = true;
  // The root comes first, and each mount comes after those that contain it.
  std::vector<MountStep> mounts;
  // If not 0, the command is a runtime that will start the workload. The first `outer_steps` mounts
  // build its root, the outer sandbox. The rest build the workload's root in kViewFolder.
  size_t outer_steps = 0;
  TripwireSpec tripwire;
  Setting<std::string> workdir;
  std::array<StreamSpec, 3> streams;
  std::vector<std::string> argv;
  std::vector<std::string> env;
  std::vector<std::string> candidates;  // The paths at which to look for argv[0].
  std::vector<ChildHook> hooks;
  std::optional<uint32_t> user;  // The user and group id inside. The caller's if absent.
  std::string hostname = "cordon";
  uint64_t capabilities = 0;
  int landlock_abi = 0;  // 0 runs without Landlock.
  bool new_keyring = false;
  BpfProgram filter;
  FilterMode mode = FilterMode::kTraced;
  bool has_quick_stops = false;  // Under kTraced, the filter also has a listener.
  std::optional<uint64_t> max_files;
  std::optional<std::chrono::milliseconds> time_limit;
  std::optional<TerminalSpec> terminal;
  sigset_t signal_mask{};
};

}  // namespace cordon::enforcer
