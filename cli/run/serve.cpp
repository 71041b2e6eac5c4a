// cordon serve: gives a program sandboxes under one policy, over standard streams or a socket.
#include <memory>

#include "cli/commands.h"
#include "cli/run/run_flags.h"
#include "runtime-enforcer/commands/serve/failure.h"
#include "runtime-enforcer/commands/serve/server.h"
#include "runtime-enforcer/os/callers_stream.h"
#include "support/text.h"

namespace cordon::cli::serve_command {
namespace {

namespace serve = enforcer::serve;

constexpr size_t kMostSandboxes = 100'000;

struct ServeFlags {
  EnforcementFlags enforcement;
  serve::ServeOptions options;
  std::string pool;
  std::string max_sandboxes;
};

llvm::Error ParseCount(const std::string& flag, const std::string& text, size_t least, size_t most,
                       size_t& count) {
  if (text.empty() ||
      (!llvm::StringRef(text).getAsInteger(10, count) && count >= least && count <= most)) {
    return llvm::Error::success();
  }
  return MakeError(flag + " takes a number from " + std::to_string(least) + " to " +
                   std::to_string(most) + ", not " + Quoted(text));
}

llvm::Expected<enforcer::RunRequest> Admit(ServeFlags& flags) {
  serve::ServeOptions& options = flags.options;
  CORDON_TRY(
      ParseCount("--max-sandboxes", flags.max_sandboxes, 1, kMostSandboxes, options.max_sandboxes));
  CORDON_TRY(ParseCount("--pool", flags.pool, 0, options.max_sandboxes, options.pool));
  if (options.allows_copy && options.socket.empty())
    return MakeError("--allow-copy needs --socket");
  CORDON_ASSIGN(enforcer::RunRequest request, flags.enforcement.Admit());
  CORDON_TRY(serve::CheckServable(request, options));
  return request;
}

int Serve(ServeFlags& flags) {
  llvm::Expected<enforcer::RunRequest> request = Admit(flags);
  if (request) {
    llvm::Error error = serve::Serve(std::move(*request), flags.options);
    return error ? Fail(std::move(error), kExitUsage) : kExitOk;
  }
  const std::string& diagnostics = flags.enforcement.policy_errors();
  const std::string message = llvm::toString(request.takeError());
  if (flags.options.socket.empty()) {
    llvm::consumeError(enforcer::WriteToCaller(
        STDOUT_FILENO, serve::FatalEvent({serve::Code::kPolicy, diagnostics + message}),
        "a client"));
  }
  return Fail(MakeError(message), diagnostics.empty() ? kExitUsage : kExitFinding);
}

void Declare(Command& root) {
  const auto flags = std::make_shared<ServeFlags>();
  Command serve = root.Subcommand("serve", "Give a program sandboxes under a policy");
  flags->enforcement.Declare(serve);
  serve
      .Option("--socket", "PATH", flags->options.socket,
              "Listen on this Unix socket, and not on standard input")
      .Option("--pool", "N", flags->pool, "Keep this many unused sandboxes ready")
      .Option("--max-sandboxes", "N", flags->max_sandboxes,
              "The most that all clients together may have; 1024 by default")
      .Flag("--allow-copy", flags->options.allows_copy,
            "Let the socket's clients copy the host's files in and out")
      .Action([flags] { return Serve(*flags); });
}

const Registration kRegistration("serve", Declare);

}  // namespace
}  // namespace cordon::cli::serve_command
