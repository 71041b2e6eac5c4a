#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>

#include <cstdint>

namespace cordon::enforcer::gvisor {

// runsc 20240729 does not wake a thread for a signal that came while it was stopped. It does check
// when the thread's signal mask changes, so a signal can be missed only between the last two of
// these calls.
inline void Resume(pid_t thread, __ptrace_request how = PTRACE_CONT, intptr_t signal = 0) {
  constexpr uint64_t kAll = UINT64_MAX;
  if (uint64_t mask = 0; ::ptrace(PTRACE_GETSIGMASK, thread, sizeof mask, &mask) == 0) {
    ::ptrace(PTRACE_SETSIGMASK, thread, sizeof kAll, &kAll);
    ::ptrace(PTRACE_SETSIGMASK, thread, sizeof mask, &mask);
  }
  ::ptrace(how, thread, 0, signal);
}

}  // namespace cordon::enforcer::gvisor
