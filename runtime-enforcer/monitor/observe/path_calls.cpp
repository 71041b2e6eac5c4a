#include "runtime-enforcer/monitor/observe/path_calls.h"

#include <fcntl.h>
#include <netinet/in.h>

#include <array>

#include "runtime-enforcer/monitor/guards.h"

namespace cordon::enforcer {
namespace {

using enum Intent;
using Flags = PathCall::Flags;

constexpr PathArgument Plain(Intent intent, int path = 0) {
  return {intent, kNoArgument, path, true};
}
constexpr PathArgument At(Intent intent, int folder = 0) {
  return {intent, folder, folder + 1, true};
}
// The name itself, even if it is a symbolic link.
constexpr PathArgument Name(PathArgument argument) {
  argument.follows = false;
  return argument;
}

constexpr auto kCalls = std::to_array<PathCall>({
    {"open", Plain(kRead), Flags::kOpen, 1},
    {"openat", At(kRead), Flags::kOpen, 2},
    {"openat2", At(kRead), Flags::kOpenHow, 2},
    {"creat", Plain(kWriteOrCreate)},
    {"truncate", Plain(kWrite)},
    {"execve", Plain(kExecute)},
    {"execveat", At(kExecute), Flags::kAt, 4},
    {"connect", Plain(kConnect, 1)},

    {"stat", Plain(kLook)},
    {"lstat", Name(Plain(kLook))},
    {"newfstatat", At(kLook), Flags::kAt, 3},
    {"statx", At(kLook), Flags::kAt, 2},
    {"access", Plain(kLook)},
    {"faccessat", At(kLook)},
    {"faccessat2", At(kLook), Flags::kAt, 3},
    {"chdir", Plain(kLook)},

    {"mkdir", Name(Plain(kCreate))},
    {"mkdirat", Name(At(kCreate))},
    {"mknod", Name(Plain(kCreate))},
    {"mknodat", Name(At(kCreate))},
    {"symlink", Name(Plain(kCreate, 1))},
    {"symlinkat", Name(At(kCreate, 1))},
    {.name = "link", .first = Name(Plain(kRead)), .second = Name(Plain(kCreate, 1))},
    {.name = "linkat", .first = Name(At(kRead)), .second = Name(At(kCreate, 2))},
    {"unlink", Name(Plain(kRemove))},
    {"unlinkat", Name(At(kRemove))},
    {"rmdir", Name(Plain(kRemove))},
    {.name = "rename", .first = Name(Plain(kRemove)), .second = Name(Plain(kReplace, 1))},
    {.name = "renameat", .first = Name(At(kRemove)), .second = Name(At(kReplace, 2))},
    {.name = "renameat2", .first = Name(At(kRemove)), .second = Name(At(kReplace, 2))},

    {"chmod", Plain(kAlter)},
    {"fchmodat", At(kAlter)},
    {"fchmodat2", At(kAlter), Flags::kAt, 3},
    {"chown", Plain(kAlter)},
    {"lchown", Name(Plain(kAlter))},
    {"fchownat", At(kAlter), Flags::kAt, 4},
    {"utime", Plain(kAlter)},
    {"utimes", Plain(kAlter)},
    {"futimesat", At(kAlter)},
    {"utimensat", At(kAlter), Flags::kAt, 3},
    {"setxattr", Plain(kAlter)},
    {"lsetxattr", Name(Plain(kAlter))},
    {"setxattrat", At(kAlter), Flags::kAt, 2},
    {"removexattr", Plain(kAlter)},
    {"lremovexattr", Name(Plain(kAlter))},
    {"removexattrat", At(kAlter), Flags::kAt, 2},
    {"file_setattr", At(kAlter), Flags::kAt, 4},
});

constexpr uint64_t kWritingFlags = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC;

// An open by a whole path is stopped even so. The private home reports only the first miss of each
// name, and a harmless miss of ~/.config must not hide a later one of a credential beneath it.
SharedCondition UnsparedOpens(const PathCall& call, Spared spared) {
  SharedCondition reads = Negated(AnyFlag(call.flags_index, O_PATH));
  if (call.first.folder != kNoArgument)
    reads = Both(reads, OneOf(call.first.folder, {static_cast<uint32_t>(AT_FDCWD)}));
  if (spared == Spared::kLooks)
    reads = Either(reads, Negated(AnyFlag(call.flags_index, O_DIRECTORY)));
  return Either(AnyFlag(call.flags_index, kWritingFlags), reads);
}

}  // namespace

const PathCall* FindPathCall(uint32_t number) {
  static const std::vector<const PathCall*> by_number = [] {
    std::vector<const PathCall*> calls(LastSyscallNumber(kHostArch) + 1);
    for (const PathCall& call : kCalls) {
      if (const std::optional<uint32_t> own = SyscallNumber(kHostArch, call.name))
        calls[*own] = &call;
    }
    return calls;
  }();
  return number < by_number.size() ? by_number[number] : nullptr;
}

PathArgument WithOpenFlags(PathArgument argument, uint64_t flags) {
  if ((flags & O_PATH) != 0) {
    argument.intent = kLook;
    argument.keeps_file = (flags & O_DIRECTORY) == 0;
  } else if ((flags & O_CREAT) != 0) {
    argument.intent = (flags & O_EXCL) != 0 ? kCreate : kWriteOrCreate;
  } else if ((flags & kWritingFlags) != 0) {
    argument.intent = (flags & O_TMPFILE) == O_TMPFILE ? kAlter : kWrite;
  }
  argument.follows = (flags & O_NOFOLLOW) == 0 && argument.intent != kCreate;
  argument.may_wait = (flags & (O_NONBLOCK | O_DIRECTORY | O_PATH | O_RDWR)) == 0;
  return argument;
}

PathArgument WithAtFlags(PathArgument argument, uint64_t flags) {
  argument.follows = (flags & AT_SYMLINK_NOFOLLOW) == 0;
  return argument;
}

std::vector<SyscallRule> ObservingGuards(FileAudit depth, bool has_network, Spared spared) {
  std::vector<SyscallRule> guards;

  for (const PathCall& call : kCalls) {
    const bool opens = call.flags == Flags::kOpen || call.flags == Flags::kOpenHow;
    const bool may_write = opens || call.second || Writes(call.first.intent);
    // The command's own execve is always looked at, to name an interpreter that is missing.
    if (call.name != "execve" && depth < (may_write ? FileAudit::kWrites : FileAudit::kDenied))
      continue;
    if (spared != Spared::kNone && call.first.intent == kLook) continue;
    SyscallRule guard{.syscall = std::string(call.name), .verdict = {Action::kTrace}};
    if (depth == FileAudit::kWrites && call.flags == Flags::kOpen) {
      guard.condition = AnyFlag(call.flags_index, kWritingFlags);
    } else if (spared != Spared::kNone && call.flags == Flags::kOpen && depth < FileAudit::kAll) {
      guard.condition = UnsparedOpens(call, spared);
    } else if (call.first.intent == kLook && call.flags == Flags::kAt) {
      // That is how libc spells fstat.
      guard.condition = Negated(AnyFlag(call.flags_index, AT_EMPTY_PATH));
    } else if (call.name == "utimensat") {
      guard.condition = Negated(OneOf(1, {0}));  // With no path, it is futimens.
    } else if (call.first.intent == kConnect && has_network) {
      guard.condition = Negated(OneOf(2, {sizeof(sockaddr_in), sizeof(sockaddr_in6)}));
    }
    guards.push_back(std::move(guard));
  }
  return guards;
}

}  // namespace cordon::enforcer
