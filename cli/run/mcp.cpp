// cordon mcp: a Model Context Protocol server on standard input and output.
#include <memory>

#include "cli/commands.h"
#include "cli/run/run_flags.h"
#include "runtime-enforcer/commands/mcp/server.h"
#include "support/text.h"

namespace cordon::cli::mcp_command {
namespace {

constexpr size_t kMostOutputBytes = 16 << 20;

struct McpFlags {
  EnforcementFlags enforcement;
  std::string time;
  std::string max_output;
  bool keep_state = false;
  std::string idle;
};

llvm::Error Serve(McpFlags& flags) {
  enforcer::McpOptions options{.keep_state = flags.keep_state};
  if (!flags.idle.empty() && !flags.keep_state) return MakeError("--idle needs --keep-state");
  CORDON_ASSIGN(const auto time, ParseTimeFlag("--time", flags.time));
  CORDON_ASSIGN(const auto idle, ParseTimeFlag("--idle", flags.idle));
  options.time_limit = time.value_or(options.time_limit);
  options.idle_limit = idle.value_or(options.idle_limit);
  if (!flags.max_output.empty() &&
      (llvm::StringRef(flags.max_output).getAsInteger(10, options.max_output_bytes) ||
       options.max_output_bytes > kMostOutputBytes)) {
    return MakeError("--max-output takes a number of bytes up to " +
                     std::to_string(kMostOutputBytes) + ", not " + Quoted(flags.max_output));
  }
  CORDON_ASSIGN(enforcer::RunRequest request, flags.enforcement.Admit());
  return enforcer::ServeMcp(std::move(request), options);
}

void Declare(Command& root) {
  const auto flags = std::make_shared<McpFlags>();
  Command mcp = root.Subcommand("mcp", "Serve an agent a tool that runs commands under a policy");
  flags->enforcement.Declare(mcp);
  mcp.Option("--time", "TIME", flags->time, "The most that one call may take; 5m by default")
      .Option("--max-output", "BYTES", flags->max_output,
              "How much of each stream a call returns; 32768 by default")
      .Flag("--keep-state", flags->keep_state, "Make all calls in one sandbox")
      .Option("--idle", "TIME", flags->idle,
              "End that sandbox after this long with no call; 10m by default")
      .Action([flags] {
        llvm::Error error = Serve(*flags);
        if (!error) return kExitOk;
        return Fail(std::move(error),
                    flags->enforcement.policy_errors().empty() ? kExitUsage : kExitFinding);
      });
}

const Registration kRegistration("mcp", Declare);

}  // namespace
}  // namespace cordon::cli::mcp_command
