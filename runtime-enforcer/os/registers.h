// The system call of a thread that is stopped under ptrace. It needs only the C library, because
// the init inside gVisor uses it too. On failure these leave errno set.
#pragma once

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace cordon::enforcer {

// The signal of a stop at a call's entry or return, under PTRACE_O_TRACESYSGOOD.
inline constexpr int kSyscallStop = SIGTRAP | 0x80;

struct CallRegisters {
  uint32_t number;
  std::array<uint64_t, 6> args;
};

template <typename T>
bool TransferRegisters(__ptrace_request request, pid_t thread, intptr_t set, T& value) {
  iovec data{&value, sizeof value};
  return ::ptrace(request, thread, set, &data) == 0;
}

inline std::optional<CallRegisters> ReadCallRegisters(pid_t thread) {
  user_regs_struct r{};
  if (!TransferRegisters(PTRACE_GETREGSET, thread, NT_PRSTATUS, r)) return std::nullopt;
#if defined(__x86_64__)
  return CallRegisters{static_cast<uint32_t>(r.orig_rax), {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}};
#else
  return CallRegisters{static_cast<uint32_t>(r.regs[8]),
                       {r.regs[0], r.regs[1], r.regs[2], r.regs[3], r.regs[4], r.regs[5]}};
#endif
}

inline std::optional<int64_t> ReturnedValue(pid_t thread) {
  user_regs_struct r{};
  if (!TransferRegisters(PTRACE_GETREGSET, thread, NT_PRSTATUS, r)) return std::nullopt;
#if defined(__x86_64__)
  return static_cast<int64_t>(r.rax);
#else
  return static_cast<int64_t>(r.regs[0]);
#endif
}

inline bool SetReturnedValue(pid_t thread, int64_t value) {
  user_regs_struct r{};
  if (!TransferRegisters(PTRACE_GETREGSET, thread, NT_PRSTATUS, r)) return false;
#if defined(__x86_64__)
  r.rax = value;
#else
  r.regs[0] = value;
#endif
  return TransferRegisters(PTRACE_SETREGSET, thread, NT_PRSTATUS, r);
}

// Changes an argument of the stopped call, other than its first.
inline bool SetArgument(pid_t thread, size_t index, uint64_t value) {
  user_regs_struct r{};
  if (!TransferRegisters(PTRACE_GETREGSET, thread, NT_PRSTATUS, r)) return false;
#if defined(__x86_64__)
  *std::array{&r.rdi, &r.rsi, &r.rdx, &r.r10, &r.r8, &r.r9}[index] = value;
#else
  r.regs[index] = value;
#endif
  return TransferRegisters(PTRACE_SETREGSET, thread, NT_PRSTATUS, r);
}

inline bool ChangeArguments(pid_t thread, const std::array<uint64_t, 6>& from,
                            const std::array<uint64_t, 6>& to) {
  for (size_t index = 1; index < to.size(); ++index) {
    if (to[index] != from[index] && !SetArgument(thread, index, to[index])) return false;
  }
  return true;
}

// Has the stopped call return -error, which may be 0, without running.
inline bool SkipCall(pid_t thread, int error) {
#if defined(__x86_64__)
  // One register at a time: a 32-bit task's register set has another layout.
  return ::ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, orig_rax), -1L) == 0 &&
         ::ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, rax), -long{error}) == 0;
#else
  int number = -1;
  user_regs_struct registers{};
  if (!TransferRegisters(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, number) ||
      !TransferRegisters(PTRACE_GETREGSET, thread, NT_PRSTATUS, registers)) {
    return false;
  }
  registers.regs[0] = -long{error};
  return TransferRegisters(PTRACE_SETREGSET, thread, NT_PRSTATUS, registers);
#endif
}

}  // namespace cordon::enforcer
