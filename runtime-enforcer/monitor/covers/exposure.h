// A new file of the host is bare for a moment, until a mount covers it. This finds out whether the
// workload may have got to it in that moment.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <llvm/ADT/StringMap.h>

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

// The same for each file name, without its folder.
class RecentNames {
 public:
  void Note(std::string_view name);
  bool MayBeUnderWay(const std::string& name) const { return calls_.lookup(name).MayBeUnderWay(); }

 private:
  llvm::StringMap<LastCall> calls_;
  size_t prune_at_ = 0;
};

// What the gate has seen of the workload's calls.
//
// The gate refuses a covered name, so a workload gets to a bare file only if a path means something
// else to the kernel than it did to the gate. Unless it shows a sign of that, what inotify tells of
// the file is put down to the host's own programs, such as an editor that reads what it has saved.
struct RecentCalls {
  bool MayHaveOpened(const std::string& path) const;
  bool MayHaveWritten(const std::string& path) const;

  bool sees_reads = false;
  bool sees_writes = false;
  bool has_raced = false;  // A path has changed in memory while its call was stopped.
  LastCall open;
  LastCall write;
  LastCall unseen_open;
  LastCall unseen_write;
  // A call that was allowed in one folder reaches another if a descriptor or a link is swapped.
  RecentNames opened_names;
  RecentNames written_names;
  uint64_t opens_by_descriptor = 0;  // Such as /proc/self/fd/3, which has no name to check.
  // By path, the last refusal of a call that would have put a file under a protected name.
  std::map<std::string, LastCall> refused;
  std::map<std::string, std::string> configs;  // The text that a git config had then.
};

enum class Holding { kToRead, kToWrite, kAtAll };

// Whether a process of the sandbox has the host's file open, or mapped.
bool IsHeld(const LateMounts& view, const std::string& on_host, Holding how);

}  // namespace cordon::enforcer
