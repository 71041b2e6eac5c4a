#include "runtime-enforcer/inside/gvisor_init/terminal_requests.h"

#include <sys/syscall.h>
#include <termios.h>

#include <algorithm>
#include <bit>

#include "runtime-enforcer/inside/gvisor_init/resume.h"
#include "runtime-enforcer/os/termios2.h"

namespace cordon::enforcer::gvisor {
namespace {

constexpr size_t kRequestIndex = 1;

// The rate that a code in the control flags stands for.
uint32_t RateOf(uint32_t code) {
  constexpr std::array<uint32_t, 16> kClassic = {0,   50,   75,   110,  134,  150,  200,   300,
                                                 600, 1200, 1800, 2400, 4800, 9600, 19200, 38400};
  // The first code means any other rate. The older requests cannot carry such a rate, so it reads
  // as the usual one.
  constexpr std::array<uint32_t, 16> kExtended = {
      38400,   57600,   115200,  230400,  460800,  500000,  576000,  921600,
      1000000, 1152000, 1500000, 2000000, 2500000, 3000000, 3500000, 4000000};
  return ((code & CBAUDEX) != 0 ? kExtended : kClassic)[code % kClassic.size()];
}

void AddSpeeds(pid_t thread, uint64_t settings) {
  constexpr int kInputShift = 16;
  const auto flags = static_cast<uint32_t>(
      ::ptrace(PTRACE_PEEKDATA, thread, settings + offsetof(Termios2, control_flags), 0));
  const uint32_t output = flags & CBAUD;
  const uint32_t input = flags >> kInputShift & CBAUD;
  const std::array speeds = {RateOf(input != 0 ? input : output), RateOf(output)};
  ::ptrace(PTRACE_POKEDATA, thread, settings + offsetof(Termios2, input_speed),
           std::bit_cast<uint64_t>(speeds));
}

}  // namespace

bool TerminalRequests::OnAllowed(pid_t thread, const CallRegisters& call) {
  if (call.number != SYS_ioctl) return false;
  const uint64_t request = call.args[kRequestIndex];
  const auto* const known = std::ranges::find(kTermios2Requests, static_cast<uint32_t>(request),
                                              &Termios2Request::request);
  if (known == kTermios2Requests.end() || !SetArgument(thread, kRequestIndex, known->older))
    return false;
  replaced_[thread] = {request, call.args[2], known->older == TCGETS};
  Resume(thread, PTRACE_SYSCALL);
  return true;
}

bool TerminalRequests::OnSyscallStop(pid_t thread) {
  const auto found = replaced_.find(thread);
  if (found == replaced_.end()) return false;
  Replaced& call = found->second;
  if (!call.entered) {
    call.entered = true;
    Resume(thread, PTRACE_SYSCALL);
    return true;
  }
  if (call.reads && ReturnedValue(thread) == 0) AddSpeeds(thread, call.settings);
  SetArgument(thread, kRequestIndex, call.request);
  replaced_.erase(found);
  Resume(thread);
  return true;
}

}  // namespace cordon::enforcer::gvisor
