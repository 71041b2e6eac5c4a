#include "runtime-enforcer/levels/process/metadata_broker.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/monitor/observe/path_calls.h"
#include "runtime-enforcer/monitor/observe/tracee.h"
#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

enum class Change { kMode, kOwner, kSeconds, kMicroseconds, kNanoseconds };

struct Brokered {
  std::string_view name;
  Change change;
  int value;  // The index of the first argument that says what to change it to.
};

constexpr auto kCalls = std::to_array<Brokered>({{"chmod", Change::kMode, 1},
                                                 {"fchmod", Change::kMode, 1},
                                                 {"fchmodat", Change::kMode, 2},
                                                 {"fchmodat2", Change::kMode, 2},
                                                 {"chown", Change::kOwner, 1},
                                                 {"lchown", Change::kOwner, 1},
                                                 {"fchown", Change::kOwner, 1},
                                                 {"fchownat", Change::kOwner, 2},
                                                 {"utime", Change::kSeconds, 1},
                                                 {"utimes", Change::kMicroseconds, 1},
                                                 {"futimesat", Change::kMicroseconds, 2},
                                                 {"utimensat", Change::kNanoseconds, 2}});

UniqueFd OpenDescriptor(pid_t thread, int descriptor) {
  const std::string path = "/proc/" + std::to_string(thread) +
                           (descriptor == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(descriptor));
  UniqueFd file(::open(path.c_str(), O_PATH | O_CLOEXEC));
  if (!file && errno == ENOENT) errno = EBADF;
  return file;
}

UniqueFd OpenTarget(const Tracee& tracee, const SyscallProbe& probe) {
  const pid_t thread = tracee.thread();
  const PathCall* const call = FindPathCall(probe.number);
  if (call == nullptr) return OpenDescriptor(thread, static_cast<int>(probe.args[0]));
  const uint64_t flags = call->flags_index == kNoArgument ? 0 : probe.args[call->flags_index];
  const PathArgument argument = flags == 0 ? call->first : WithAtFlags(call->first, flags);
  const int start =
      argument.folder == kNoArgument ? AT_FDCWD : static_cast<int>(probe.args[argument.folder]);
  const uint64_t address = probe.args[argument.path];
  if (address == 0 && start != AT_FDCWD) return OpenDescriptor(thread, start);
  const std::optional<std::string> path = tracee.ReadPath(address);
  if (!path) return {};
  if (path->empty() && (flags & AT_EMPTY_PATH) != 0) return OpenDescriptor(thread, start);
  // libc uses such a path to change a file without following a link.
  if (llvm::StringRef rest = *path;
      rest.consume_front("/proc/self/fd/") || rest.consume_front("/dev/fd/")) {
    if (int descriptor = 0; !rest.getAsInteger(10, descriptor))
      return OpenDescriptor(thread, descriptor);
  }
  const UniqueFd folder = OpenDescriptor(thread, path->starts_with('/') ? AT_FDCWD : start);
  if (!folder) return {};
  const open_how how{
      .flags = static_cast<uint64_t>(O_PATH | O_CLOEXEC | (argument.follows ? 0 : O_NOFOLLOW)),
      .resolve = RESOLVE_NO_MAGICLINKS};
  return UniqueFd(
      static_cast<int>(::syscall(SYS_openat2, folder.get(), path->c_str(), &how, sizeof how)));
}

bool IsWritable(const std::vector<MountStep>& steps, const std::string& handle) {
  llvm::Expected<std::optional<std::string>> path = ReadLink(handle);
  if (!path) llvm::consumeError(path.takeError());
  if (!path || !*path) return false;
  // A pipe, a socket or a memfd is in no folder.
  struct stat status;
  if ((*path)->starts_with("pipe:") || (*path)->starts_with("socket:") ||
      ((*path)->starts_with("/memfd:") && ::stat(handle.c_str(), &status) == 0 &&
       status.st_nlink == 0))
    return true;
  return std::ranges::any_of(
      steps, [&](const MountStep& step) { return step.writable && IsWithin(**path, step.source); });
}

int SetTimes(const Tracee& tracee, int file, Change change, uint64_t address) {
  if (address == 0) return ::utimensat(file, "", nullptr, AT_EMPTY_PATH);
  std::array<int64_t, 4> words{};
  const size_t size = (change == Change::kSeconds ? 2 : 4) * sizeof(int64_t);
  if (!tracee.Read(address, {reinterpret_cast<char*>(words.data()), size})) return -1;
  std::array<timespec, 2> times = {{{words[0], words[1]}, {words[2], words[3]}}};
  if (change == Change::kSeconds) times = {{{words[0], 0}, {words[1], 0}}};
  for (timespec& time : times) {
    // An out-of-range value stays out of range, so that the kernel refuses it.
    if (change == Change::kMicroseconds)
      time.tv_nsec = std::clamp(time.tv_nsec, -1L, 1000000L) * 1000;
  }
  return ::utimensat(file, "", times.data(), AT_EMPTY_PATH);
}

// The monitor may be root, and must not use its capabilities on the workload's behalf.
int Apply(const Brokered& call, const Tracee& tracee, const SyscallProbe& probe, int file,
          const std::string& handle) {
  struct stat status;
  if (::fstat(file, &status) != 0) return errno;
  if (status.st_uid != ::geteuid()) return EPERM;
  const uint64_t value = probe.args[call.value];
  int result = 0;
  if (call.change == Change::kMode) {
    if (S_ISLNK(status.st_mode)) return EOPNOTSUPP;
    const mode_t withheld = status.st_gid == ::getegid() || S_ISDIR(status.st_mode) ? 0 : S_ISGID;
    result = ::chmod(handle.c_str(), value & ALLPERMS & ~withheld);
  } else if (call.change == Change::kOwner) {
    const auto user = static_cast<uid_t>(value);
    const auto group = static_cast<gid_t>(probe.args[call.value + 1]);
    if ((user != ~0U && user != status.st_uid) ||
        (group != ~0U && group != status.st_gid && group != ::getegid())) {
      return EPERM;
    }
    result = ::fchownat(file, "", user, group, AT_EMPTY_PATH);
  } else {
    result = SetTimes(tracee, file, call.change, value);
  }
  return result == 0 ? 0 : errno;
}

}  // namespace

std::vector<std::string_view> BrokeredCalls() {
  std::vector<std::string_view> names(kCalls.size());
  std::ranges::transform(kCalls, names.begin(), &Brokered::name);
  return names;
}

std::optional<int> BrokerMetadata(const std::vector<MountStep>& steps, pid_t thread,
                                  const SyscallProbe& probe) {
  const auto* const call =
      std::ranges::find(kCalls, SyscallName(kHostArch, probe.number).value_or(""), &Brokered::name);
  if (call == kCalls.end()) return std::nullopt;
  HostTracee tracee;
  tracee.Choose(thread);
  const UniqueFd file = OpenTarget(tracee, probe);
  if (!file) return errno != 0 ? errno : EACCES;
  const std::string handle = "/proc/self/fd/" + std::to_string(file.get());
  if (!IsWritable(steps, handle)) return EACCES;
  return Apply(*call, tracee, probe, file.get(), handle);
}

}  // namespace cordon::enforcer
