#include "runtime-enforcer/protocols/call_checks.h"

#include <cerrno>
#include <csignal>
#include <cstring>

#include "runtime-enforcer/monitor/exit_status.h"
#include "support/text.h"

namespace cordon::enforcer::calls {

bool Vet(ToMonitor& message) {
  if (const auto* const greeting = std::get_if<Greeting>(&message)) return *greeting == Greeting{};
  if (const auto* const output = std::get_if<Output>(&message))
    return output->bytes.size() <= kChunkBytes;
  if (const auto* const pipes = std::get_if<Pipes>(&message))
    return pipes->descriptors.size() == Pipes::kCount;
  const auto* const ended = std::get_if<Ended>(&message);
  return ended == nullptr || ended->how != Ended::How::kSignaled ||
         (ended->number > 0 && ended->number < NSIG);
}

audit::Outcome OutcomeOf(Ended ended, const std::string& program, const std::string& folder) {
  using audit::OutcomeKind;
  using How = Ended::How;
  const int number = ended.number;
  if (ended.how == How::kExited) return {OutcomeKind::kExited, number};
  if (ended.how == How::kSignaled) return {OutcomeKind::kSignaled, 128 + number, number};
  if (ended.how == How::kNoProgram && number == ENOENT) {
    return {OutcomeKind::kNotStarted,
            kExitNotFound,
            {},
            Quoted(program) + ", or its loader or interpreter, is not in the sandbox"};
  }
  const std::string what = ended.how == How::kNoProcess    ? "start a process in the sandbox"
                           : ended.how == How::kNoTerminal ? "open a terminal in the sandbox"
                           : ended.how == How::kNoFolder   ? "enter the folder " + Quoted(folder)
                                                           : "execute " + Quoted(program);
  return {OutcomeKind::kNotStarted,
          kExitCannotExecute,
          {},
          "cannot " + what + ": " + std::strerror(number)};
}

}  // namespace cordon::enforcer::calls
