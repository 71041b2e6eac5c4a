// A new file of the host is bare for a moment, until a mount covers it. This finds out whether the
// workload may have got to it in that moment.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "runtime-enforcer/sandbox/late_mounts.h"

namespace cordon::enforcer {

// The inotify events for a name since it appeared. They do not say which process caused them.
struct BareHistory {
  int creations = 0;  // Each comes with one open and one write, which are the host's.
  int opens = 0;
  int writes = 0;
  bool read = false;

  void Note(uint32_t event);
  bool WasRead() const { return read || opens > creations; }
  bool WasWritten() const { return writes > creations; }
};

// The time of a call that the monitor let go on. The kernel has its path some microseconds later,
// or a few milliseconds on a loaded host.
class LastCall {
 public:
  void Note() { time_ = std::chrono::steady_clock::now(); }
  bool MayBeUnderWay() const {
    return std::chrono::steady_clock::now() - time_ < std::chrono::seconds(1);
  }

 private:
  std::chrono::steady_clock::time_point time_{};
};

// What the gate has seen of the workload's calls. A path can mean something else to the kernel than
// it did to the gate, and a careful workload leaves no sign of that. So while any call may be under
// way, what inotify tells of a bare file counts as the workload's doing.
struct RecentCalls {
  bool sees_reads = false;
  bool sees_writes = false;
  LastCall open;
  LastCall write;
  LastCall unseen_write;
  // By path, the last refusal of a call that would have put a file under a protected name.
  std::map<std::string, LastCall> refused;
  std::map<std::string, std::string> configs;  // The text that a git config had then.
};

enum class Holding { kToRead, kToWrite, kAtAll };

// Whether a process of the sandbox has the host's file open, or mapped.
bool IsHeld(const LateMounts& view, const std::string& on_host, Holding how);

}  // namespace cordon::enforcer
