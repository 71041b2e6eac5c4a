#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "cli/run/run_flags.h"
#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/commands/calls/detach.h"
#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/run/reported_run.h"
#include "runtime-enforcer/services/control/control_client.h"

namespace cordon::cli::run_command {
namespace {

struct RunFlags {
  EnforcementFlags enforcement;
  std::string report;
  bool detach = false;
  std::string idle;
  std::string from;
  std::vector<std::string> command;
};

llvm::Expected<enforcer::RunReport> RunToEnd(RunFlags& flags, enforcer::Interrupt& interrupt) {
  if (flags.command.empty())
    return MakeError("expected a command: cordon run -p FILE -- COMMAND...");
  if (!flags.idle.empty()) return MakeError("--idle needs --detach");
  CORDON_ASSIGN(enforcer::RunRequest request, flags.enforcement.Admit());
  request.command = flags.command;
  request.from = flags.from;
  enforcer::RunReport report;
  CORDON_ASSIGN(const enforcer::RunResult result,
                enforcer::RunAndReport(std::move(request), report));
  std::fputs(result.summary.c_str(), stderr);
  interrupt = result.interrupt;
  return report;
}

// A command is the sandbox's first call, and is left running.
llvm::Expected<enforcer::RunReport> Detach(RunFlags& flags) {
  if (!flags.report.empty())
    return MakeError("a detached run has a report for each call; give --report to `cordon exec`");
  CORDON_ASSIGN(const auto idle, ParseTimeFlag("--idle", flags.idle));
  CORDON_ASSIGN(enforcer::RunRequest request, flags.enforcement.Admit());
  request.from = flags.from;
  CORDON_ASSIGN(const std::string run,
                enforcer::Detach(request, idle.value_or(enforcer::kDefaultIdleLimit)));
  llvm::Expected<enforcer::RunReport> first =
      enforcer::RunReport{.outcome = {audit::OutcomeKind::kExited}};
  if (first && !flags.command.empty())
    first = enforcer::Call(run, {.command = flags.command, .in_background = true});
  if (first && first->outcome.status == 0) {
    // If the id cannot be written, nobody can use the sandbox.
    ::signal(SIGPIPE, SIG_IGN);
    llvm::Error error = enforcer::WriteToCaller(STDOUT_FILENO, run + "\n", "standard output");
    if (!error) return first;
    first = std::move(error);
  }
  // It may have ended already, and otherwise ends when it has been idle.
  llvm::Expected<enforcer::LiveRuns> runs = enforcer::LiveRuns::Find();
  llvm::consumeError(runs ? runs->Stop(run) : runs.takeError());
  return first;
}

int Run(RunFlags& flags) {
  enforcer::Interrupt interrupt = enforcer::Interrupt::kNone;
  const int status = WithReport(flags.report, flags.enforcement.policy_errors(), [&] {
    return flags.detach ? Detach(flags) : RunToEnd(flags, interrupt);
  });
  enforcer::PassOn(interrupt);
  return status;
}

void Declare(Command& root) {
  const auto flags = std::make_shared<RunFlags>();
  Command run =
      root.Subcommand("run", "Run a command under a policy, and keep a signed record of it");
  flags->enforcement.Declare(run);
  run.UsageStatus(enforcer::kExitCannotGoOn)
      .Option("--report", "FILE", flags->report, "Write the status, run id and denials as JSON")
      .Option("--from", "SNAPSHOT", flags->from, "Start with the files of a `cordon snapshot`")
      .Flag("--detach", flags->detach, "Keep the sandbox for `cordon exec`, and print its id")
      .Option("--idle", "TIME", flags->idle,
              "End a detached sandbox after this long with no call; 10m by default")
      .AfterDashes(flags->command)
      .Action([flags] { return Run(*flags); });
}

const Registration kRegistration("run", Declare);

}  // namespace
}  // namespace cordon::cli::run_command
