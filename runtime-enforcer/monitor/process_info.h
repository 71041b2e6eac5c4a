// What the host's /proc says of a workload's thread. It labels events and decides nothing.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace cordon::enforcer {

// The executable's path and the current folder, inside the sandbox. Empty if the process hides it.
std::string ProgramOf(pid_t thread);
std::string FolderOf(pid_t thread);

struct ProcessIds {
  std::optional<pid_t> inside;  // The pid of the thread's process, inside the sandbox.
  pid_t host_parent = 0;
};
ProcessIds IdsOf(pid_t thread);

inline std::optional<pid_t> SandboxPidOf(pid_t thread) { return IdsOf(thread).inside; }

// Who made a call.
struct Caller {
  std::string program;
  std::optional<pid_t> pid;  // The pid inside the sandbox.
  int64_t call = 0;          // See os/call_mark.h.
};
Caller CallerOf(pid_t thread);

struct Arguments {
  static constexpr size_t kMaxBytes = 128 << 10;

  std::vector<std::string> words;
  bool cut = false;
};
Arguments ArgumentsOf(pid_t thread);
// `text` is as in /proc/PID/cmdline.
Arguments SplitArguments(const std::string& text);

}  // namespace cordon::enforcer
