#include "runtime-enforcer/levels/language/language_guards.h"

#include "runtime-enforcer/levels/process/process_guards.h"

namespace cordon::enforcer {

// The network is the host's, and there is no Landlock.
std::vector<SyscallRule> LanguageGuards() {
  std::vector<SyscallRule> guards = ProcessGuards(/*landlock_abi=*/0);
  std::erase_if(guards, [](const SyscallRule& guard) {
    return !guard.syscall.starts_with("socket") && guard.syscall != "io_uring_setup";
  });
  return guards;
}

}  // namespace cordon::enforcer
