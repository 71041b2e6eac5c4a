// Tells which call of a detached sandbox a process belongs to.
//
// The call server writes the call's number into a resource limit that has no effect. Each
// descendant inherits it, also through setsid or when it is orphaned, and reading it takes one
// syscall. The monitor refuses a marked process any change to that limit.
//
// This file needs no library, so the static helpers use it too.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <cstdint>
#include <string_view>

namespace cordon::enforcer {

// The command of a detached sandbox.
inline constexpr std::string_view kCallServerPath = "/dev/cordon/calls";

// Linux has ignored both since 2.4. Programs are less likely to set the first, but gVisor lets
// nobody set it.
enum class MarkLimit : uint8_t { kLinux = RLIMIT_LOCKS, kGvisor = RLIMIT_RSS };

// A mark is this plus the call's number. To a program that heeds the limit, it is as good as none.
inline constexpr uint64_t kMarkBase = uint64_t{1} << 62;

// Marks this process. Sets errno on failure.
inline bool MarkAsCall(int64_t call, MarkLimit limit) {
  const rlimit mark{kMarkBase + call, RLIM_INFINITY};
  return ::prlimit(0, static_cast<__rlimit_resource>(limit), &mark, nullptr) == 0;
}

// 0 if the thread has no mark, or has gone. A zombie still has its mark.
inline int64_t CallOf(pid_t thread, MarkLimit limit = MarkLimit::kLinux) {
  rlimit mark{};
  if (thread <= 0 || ::prlimit(thread, static_cast<__rlimit_resource>(limit), nullptr, &mark) != 0)
    return 0;
  return mark.rlim_cur - kMarkBase < kMarkBase / 2 ? static_cast<int64_t>(mark.rlim_cur - kMarkBase)
                                                   : 0;
}

}  // namespace cordon::enforcer
