// A new file of the host is bare for a moment, until a mount covers it. This finds out whether the
// workload may have got to it in that moment.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime-enforcer/monitor/covers/opens_under_way.h"
#include "runtime-enforcer/sandbox/late_mounts.h"

namespace cordon::enforcer {

// The inotify events for a name since it appeared. They do not say which process caused them.
struct BareHistory {
  int creations = 0;  // Each comes with one open and one write, which are the host's.
  int opens = 0;
  int writes = 0;
  bool read = false;
  bool is_lent = false;  // The workload made the file, to check it out.
  int hosts_opens = 0;   // Those that cannot be the workload's, less their closes.

  void Note(uint32_t event, bool workload_may_open = true);
  bool WorkloadMayHaveRead() const { return read || opens > creations; }
  bool WasWritten() const { return writes > creations; }
};

// What the gate has seen of the workload's calls. A path can mean something else to the kernel than
// it did to the gate, and a careful workload leaves no sign of that. So while any call may be under
// way, what inotify tells of a bare file counts as the workload's doing.
struct RecentCalls {
  bool sees_reads = false;
  bool sees_writes = false;
  OpensUnderWay opens;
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
