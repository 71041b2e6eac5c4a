// Named constants and errnos, and which of them belong to which argument.
#include <algorithm>
#include <bit>

#include "compiler/policy/kernel_abi.h"

namespace cordon {
namespace {

// The kind of argument that a constant is meant for. Aliases and masks have kNone, so that they are
// never used to print a value.
// clang-format off
enum Family {
  kNone, kArchPrctl, kAt, kClock, kClone, kDirfd, kDomain, kEpollOp, kErrno, kFallocate, kFcntl,
  kFlock, kFutex, kIoctl, kIpProtocol, kKeyctl, kLevel, kMadvise, kMap, kMemfd, kMessage, kMount,
  kMremap, kMsync, kNamespace, kNetlink, kOpen, kPersona, kPrctl, kProt, kPtrace, kRandom, kRename,
  kRlimit, kSched, kSeccompFlag, kSeccompOp, kSeek, kShutdown, kSigmask, kSignal, kSocketOption,
  kSocketType, kUmount,
};
// clang-format on

struct Constant {
  std::string_view name;
  Family family;
  int64_t x86_64;
  int64_t aarch64 = x86_64;

  int64_t On(Arch arch) const { return arch == Arch::kX86_64 ? x86_64 : aarch64; }
};

constexpr Constant kConstants[] = {
#include "compiler/policy/constant_table.inc"
};
static_assert(std::ranges::is_sorted(kConstants, {}, &Constant::name));

// By number. Linux leaves two of them unused.
constexpr auto kErrnoNames = [] {
  std::array<std::string_view, 134> names;
  names.fill("");
  for (const Constant& constant : kConstants) {
    if (constant.family == kErrno) names.at(constant.x86_64) = constant.name;
  }
  return names;
}();

constexpr bool IsErrno(const Constant& constant) {
  return constant.family == kErrno || constant.name == "EWOULDBLOCK" ||
         constant.name == "EDEADLOCK" || constant.name == "ENOTSUP";
}

enum class Combine { kNo, kWithOr };

struct Use {
  std::string_view syscall;  // Empty for every call that has such an argument.
  std::string_view arg;
  Combine combine;
  Family family;
  Family also = kNone;
};

// A socket's protocol and an option's name are left out: their meaning depends on other arguments.
constexpr Use kUses[] = {
    {"", "clockid", Combine::kNo, kClock},
    {"", "dirfd", Combine::kNo, kDirfd},
    {"", "domain", Combine::kNo, kDomain},
    {"", "newdirfd", Combine::kNo, kDirfd},
    {"", "olddirfd", Combine::kNo, kDirfd},
    {"", "prot", Combine::kWithOr, kProt},
    {"", "resource", Combine::kNo, kRlimit},
    {"arch_prctl", "op", Combine::kNo, kArchPrctl},
    {"clone", "flags", Combine::kWithOr, kClone, kNamespace},
    {"dup3", "flags", Combine::kWithOr, kOpen},
    {"epoll_ctl", "op", Combine::kNo, kEpollOp},
    {"execveat", "flags", Combine::kWithOr, kAt},
    {"fallocate", "mode", Combine::kWithOr, kFallocate},
    {"fchownat", "flags", Combine::kWithOr, kAt},
    {"fcntl", "cmd", Combine::kNo, kFcntl},
    {"flock", "operation", Combine::kWithOr, kFlock},
    {"futex", "futex_op", Combine::kNo, kFutex},
    {"getrandom", "flags", Combine::kWithOr, kRandom},
    {"getsockopt", "level", Combine::kNo, kLevel},
    {"ioctl", "request", Combine::kNo, kIoctl},
    {"keyctl", "operation", Combine::kNo, kKeyctl},
    {"kill", "sig", Combine::kNo, kSignal},
    {"linkat", "flags", Combine::kWithOr, kAt},
    {"lseek", "whence", Combine::kNo, kSeek},
    {"madvise", "advice", Combine::kNo, kMadvise},
    {"memfd_create", "flags", Combine::kWithOr, kMemfd},
    {"mmap", "flags", Combine::kWithOr, kMap},
    {"mount", "mountflags", Combine::kWithOr, kMount},
    {"mremap", "flags", Combine::kWithOr, kMremap},
    {"msync", "flags", Combine::kWithOr, kMsync},
    {"newfstatat", "flags", Combine::kWithOr, kAt},
    {"open", "flags", Combine::kWithOr, kOpen},
    {"openat", "flags", Combine::kWithOr, kOpen},
    {"personality", "persona", Combine::kWithOr, kPersona},
    {"pidfd_send_signal", "sig", Combine::kNo, kSignal},
    {"pipe2", "flags", Combine::kWithOr, kOpen},
    {"prctl", "option", Combine::kNo, kPrctl},
    {"ptrace", "request", Combine::kNo, kPtrace},
    {"recvfrom", "flags", Combine::kWithOr, kMessage},
    {"recvmsg", "flags", Combine::kWithOr, kMessage},
    {"renameat2", "flags", Combine::kWithOr, kRename},
    {"rt_sigaction", "signum", Combine::kNo, kSignal},
    {"rt_sigprocmask", "how", Combine::kNo, kSigmask},
    {"sched_setscheduler", "policy", Combine::kNo, kSched},
    {"seccomp", "flags", Combine::kWithOr, kSeccompFlag},
    {"seccomp", "operation", Combine::kNo, kSeccompOp},
    {"sendmsg", "flags", Combine::kWithOr, kMessage},
    {"sendto", "flags", Combine::kWithOr, kMessage},
    {"setns", "nstype", Combine::kWithOr, kNamespace},
    {"setsockopt", "level", Combine::kNo, kLevel},
    {"shutdown", "how", Combine::kNo, kShutdown},
    {"socket", "type", Combine::kWithOr, kSocketType},
    {"socketpair", "type", Combine::kWithOr, kSocketType},
    {"statx", "flags", Combine::kWithOr, kAt},
    {"tgkill", "sig", Combine::kNo, kSignal},
    {"tkill", "sig", Combine::kNo, kSignal},
    {"umount2", "flags", Combine::kWithOr, kUmount},
    {"unlinkat", "flags", Combine::kWithOr, kAt},
    {"unshare", "flags", Combine::kWithOr, kClone, kNamespace},
};

const Constant* FindConstant(std::string_view name) {
  const Constant* const found = std::ranges::lower_bound(kConstants, name, {}, &Constant::name);
  return found != std::end(kConstants) && found->name == name ? found : nullptr;
}

std::vector<std::string_view> NamesWhere(bool (*wanted)(const Constant&)) {
  std::vector<std::string_view> names;
  for (const Constant& constant : kConstants) {
    if (wanted(constant)) names.push_back(constant.name);
  }
  return names;
}

}  // namespace

std::optional<int64_t> ConstantValue(Arch arch, std::string_view name) {
  const Constant* const constant = FindConstant(name);
  if (constant == nullptr) return std::nullopt;
  return constant->On(arch);
}

std::span<const std::string_view> ConstantNames() {
  static const std::vector<std::string_view> names =
      NamesWhere([](const Constant&) { return true; });
  return names;
}

ArgConstants ConstantsFor(Arch arch, std::string_view syscall, unsigned arg_index) {
  const std::vector<SyscallArg> args = SyscallArgs(arch, syscall);
  if (arg_index >= args.size()) return {};
  const Use* const use = std::ranges::find_if(kUses, [&](const Use& candidate) {
    return (candidate.syscall.empty() || candidate.syscall == syscall) &&
           candidate.arg == args[arg_index].name;
  });
  if (use == std::end(kUses)) return {};

  ArgConstants result{use->combine == Combine::kWithOr};
  for (const Constant& constant : kConstants) {
    if (constant.family == kNone) continue;
    if (constant.family == use->family || constant.family == use->also) {
      result.names.push_back(constant.name);
    }
  }
  if (result.flags) {
    // Those with the most bits first, so that 3 reads SOCK_RAW and not SOCK_DGRAM | SOCK_STREAM.
    std::ranges::sort(result.names, {}, [&](std::string_view name) {
      return std::pair(-std::popcount(static_cast<uint64_t>(FindConstant(name)->On(arch))), name);
    });
  }
  return result;
}

std::optional<uint16_t> ErrnoNumber(std::string_view name) {
  const Constant* const constant = FindConstant(name);
  if (constant == nullptr || !IsErrno(*constant)) return std::nullopt;
  return constant->x86_64;
}

std::optional<std::string_view> ErrnoName(uint16_t number) {
  if (number >= kErrnoNames.size() || kErrnoNames[number].empty()) return std::nullopt;
  return kErrnoNames[number];
}

std::span<const std::string_view> ErrnoNames() {
  static const std::vector<std::string_view> names = NamesWhere(IsErrno);
  return names;
}

}  // namespace cordon
