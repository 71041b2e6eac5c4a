#include "runtime-enforcer/gvisor/init/socket_mender.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <string>

#include "runtime-enforcer/gvisor/init/resume.h"

namespace cordon::enforcer::gvisor {

#if defined(__x86_64__)
namespace {

constexpr uint64_t kRedZoneBytes = 128;
constexpr uint64_t kSyscallInstructionBytes = 2;

// Copies `value` to the thread's stack, beneath `top`, which it moves.
template <typename T>
uint64_t Push(pid_t thread, uint64_t& top, const T& value) {
  top = (top - sizeof value) & ~uint64_t{7};
  uint64_t at = top;
  for (const long word : std::bit_cast<std::array<long, sizeof value / sizeof(long)>>(value)) {
    ::ptrace(PTRACE_POKEDATA, thread, at, word);
    at += sizeof word;
  }
  return top;
}

bool IsSocket(pid_t thread, int descriptor) {
  const std::string link = "/proc/" + std::to_string(thread) + "/fd/" + std::to_string(descriptor);
  std::array<char, 8> text{};
  return ::readlink(link.c_str(), text.data(), text.size() - 1) > 0 &&
         std::string_view(text.data()) == "socket:";
}

bool Run(pid_t thread, user_regs_struct& registers, __ptrace_request how) {
  TransferRegisters(PTRACE_SETREGSET, thread, NT_PRSTATUS, registers);
  Resume(thread, how);
  return true;
}

}  // namespace

bool SocketMender::OnAllowed(pid_t thread, pid_t process, uint32_t syscall) {
  user_regs_struct r{};
  if ((syscall != SYS_socket && syscall != SYS_accept && syscall != SYS_accept4) ||
      !TransferRegisters(PTRACE_GETREGSET, thread, NT_PRSTATUS, r) ||
      !filtered_.insert(process).second) {
    return false;
  }
  replaced_[thread] = {r, /*repeats=*/true};
  constexpr uint16_t kIfEqual = BPF_JMP | BPF_JEQ | BPF_K;
  constexpr auto kFilter = std::to_array<sock_filter>({{BPF_LD | BPF_W | BPF_ABS, 0, 0, 0},
                                                       {kIfEqual, 4, 0, SYS_read},
                                                       {kIfEqual, 3, 0, SYS_write},
                                                       {kIfEqual, 2, 0, SYS_readv},
                                                       {kIfEqual, 1, 0, SYS_writev},
                                                       {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
                                                       {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_TRACE}});
  uint64_t top = r.rsp - kRedZoneBytes;
  const std::array<uint64_t, 2> program = {kFilter.size(), Push(thread, top, kFilter)};
  r.orig_rax = SYS_seccomp;
  r.rdi = SECCOMP_SET_MODE_FILTER;
  r.rsi = SECCOMP_FILTER_FLAG_TSYNC;
  r.rdx = Push(thread, top, program);
  return Run(thread, r, PTRACE_SYSCALL);
}

bool SocketMender::OnCall(pid_t thread, const CallRegisters& call) {
  const bool is_vector = call.number == SYS_readv || call.number == SYS_writev;
  const bool reads = call.number == SYS_read || call.number == SYS_readv;
  if (!is_vector && !reads && call.number != SYS_write) return false;
  user_regs_struct r{};
  if (!IsSocket(thread, static_cast<int>(call.args[0])) ||
      !TransferRegisters(PTRACE_GETREGSET, thread, NT_PRSTATUS, r)) {
    Resume(thread);
    return true;
  }
  replaced_[thread] = {r, /*repeats=*/false};
  if (is_vector) {
    uint64_t top = r.rsp - kRedZoneBytes;
    r.orig_rax = reads ? SYS_recvmsg : SYS_sendmsg;
    r.rsi = Push(thread, top, std::array<uint64_t, sizeof(msghdr) / 8>{0, 0, r.rsi, r.rdx});
    r.rdx = 0;
  } else {
    r.orig_rax = reads ? SYS_recvfrom : SYS_sendto;
    r.r10 = r.r8 = r.r9 = 0;
  }
  return Run(thread, r, PTRACE_SYSCALL);
}

bool SocketMender::OnSyscallStop(pid_t thread) {
  const auto found = replaced_.find(thread);
  if (found == replaced_.end()) return false;
  const int64_t result = ReturnedValue(thread).value_or(0);
  if (result == -ENOSYS) {  // It is on its way in.
    Resume(thread, PTRACE_SYSCALL);
    return true;
  }
  auto [r, repeats] = found->second;
  replaced_.erase(found);
  r.rax = repeats ? r.orig_rax : result;
  if (repeats) r.rip -= kSyscallInstructionBytes;
  return Run(thread, r, PTRACE_CONT);
}
#else
bool SocketMender::OnAllowed(pid_t, pid_t, uint32_t) { return false; }
bool SocketMender::OnCall(pid_t, const CallRegisters&) { return false; }
bool SocketMender::OnSyscallStop(pid_t) { return false; }
#endif

}  // namespace cordon::enforcer::gvisor
