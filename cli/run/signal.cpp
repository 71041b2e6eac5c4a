#include <csignal>
#include <cstring>
#include <memory>

#include <llvm/ADT/StringExtras.h>

#include "cli/commands.h"
#include "runtime-enforcer/commands/calls/call_client.h"
#include "support/text.h"

namespace cordon::cli::signal_command {
namespace {

struct SignalFlags {
  std::string run;
  std::string call;
  std::string signal = "TERM";
};

llvm::Expected<int> ParseSignal(const std::string& word) {
  const std::string upper = llvm::StringRef(word).upper();
  for (int signal = 1; signal < NSIG; ++signal) {
    const char* const name = ::sigabbrev_np(signal);
    if (upper == std::to_string(signal) ||
        (name != nullptr && (upper == name || upper == std::string("SIG") + name))) {
      return signal;
    }
  }
  return MakeError("there is no signal " + Quoted(word) + "; give a name such as INT, or a number");
}

llvm::Error Signal(const SignalFlags& flags) {
  int64_t call = 0;
  if (!llvm::to_integer(flags.call, call, 10) || call < 1)
    return MakeError("expected a call's number, not " + Quoted(flags.call));
  CORDON_ASSIGN(const int signal, ParseSignal(flags.signal));
  CORDON_ASSIGN(const std::string run, enforcer::FindDetached(flags.run));
  return enforcer::SignalCall(run, call, signal);
}

void Declare(Command& root) {
  const auto flags = std::make_shared<SignalFlags>();
  root.Subcommand("signal", "Send a signal to a call in a detached sandbox")
      .Positional("RUN", flags->run, "An id, the start of one, or `last`")
      .Required()
      .Positional("CALL", flags->call, "The call's number, as `exec --background` prints it")
      .Required()
      .Positional("SIGNAL", flags->signal, "A name or a number; TERM by default")
      .Action([flags] {
        llvm::Error error = Signal(*flags);
        return error ? Fail(std::move(error), kExitUsage) : kExitOk;
      });
}

const Registration kRegistration("signal", Declare);

}  // namespace
}  // namespace cordon::cli::signal_command
