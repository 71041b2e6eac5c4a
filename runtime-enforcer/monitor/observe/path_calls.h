// The system calls that name a file by its path, and what each wants of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/policy/audit_rules.h"
#include "compiler/policy/syscall_rules.h"

namespace cordon::enforcer {

enum class Intent {
  kLook,  // stat, access, chdir
  kRead,
  kExecute,
  kConnect,
  // The rest write.
  kWrite,          // To the content of a file that exists.
  kWriteOrCreate,  // open with O_CREAT
  kCreate,         // Fails if the name exists.
  kRemove,
  kReplace,  // rename's new name
  kAlter,    // Mode, owner, times, attributes.
};

inline bool Writes(Intent intent) { return intent >= Intent::kWrite; }
inline bool MayCreate(Intent intent) {
  return intent == Intent::kWriteOrCreate || intent == Intent::kCreate ||
         intent == Intent::kReplace;
}

inline constexpr int kNoArgument = -1;

struct PathArgument {
  Intent intent;
  int folder;  // The index of the descriptor where a relative path starts, or kNoArgument.
  int path;
  bool follows;             // A symbolic link at its end, unless the flags say otherwise.
  bool keeps_file = false;  // A look with O_PATH, whose descriptor can be opened again to read.
  bool may_wait = false;    // An open that waits for the other end, if the file is a FIFO.
};

struct PathCall {
  enum class Flags { kNone, kAt, kOpen, kOpenHow };

  std::string_view name;
  PathArgument first;
  Flags flags = Flags::kNone;
  int flags_index = kNoArgument;
  std::optional<PathArgument> second;
};

// Null if the host's call of this number names no path.
const PathCall* FindPathCall(uint32_t number);

// `argument` as the flags of an open, or of an *at call, make it.
PathArgument WithOpenFlags(PathArgument argument, uint64_t flags);
PathArgument WithAtFlags(PathArgument argument, uint64_t flags);

// Which calls that only read need no stop, because a tripwire reports their refusals.
enum class Spared {
  kNone,
  kLooks,  // Looks, and opens of a folder that start from a descriptor.
  kWalks,  // Those, and opens of a file that start from a descriptor, as in a walk over a tree.
};

// The guards that stop at the monitor each call that `depth` must see, and as few others as a
// filter can tell apart. Without a network, no gateway reports connections, so those are stopped
// too.
std::vector<SyscallRule> ObservingGuards(FileAudit depth, bool has_network,
                                         Spared spared = Spared::kNone);

}  // namespace cordon::enforcer
