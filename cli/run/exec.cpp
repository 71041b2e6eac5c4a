#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "cli/run/run_flags.h"
#include "runtime-enforcer/commands/calls/call_client.h"

namespace cordon::cli::exec_command {
namespace {

struct ExecFlags {
  std::string run;
  std::string time;
  std::vector<std::string> labels;
  std::string report;
  std::vector<std::string> command;
};

llvm::Expected<enforcer::RunReport> Exec(const ExecFlags& flags) {
  enforcer::CallRequest request{.command = flags.command};
  CORDON_ASSIGN(request.labels, ParseLabels(flags.labels));
  CORDON_ASSIGN(request.time_limit, ParseTimeFlag("--time", flags.time));
  CORDON_ASSIGN(enforcer::RunReport report, enforcer::Call(flags.run, std::move(request)));
  if (const std::string lines = report.DenialLines(); !lines.empty()) {
    std::fprintf(stderr,
                 "cordon: the policy refused:\n%s  see: cordon audit query --run %s --call %s\n",
                 lines.c_str(), report.run.c_str(), std::to_string(report.call).c_str());
  }
  return report;
}

void Declare(Command& root) {
  const auto flags = std::make_shared<ExecFlags>();
  root.Subcommand("exec", "Run a command in a sandbox that `run --detach` started")
      .UsageStatus(enforcer::kExitCannotGoOn)
      .Positional("RUN", flags->run, "An id, the start of one, or `last`")
      .Required()
      .Option("--time", "TIME", flags->time,
              "The call's time limit; with one, no process outlives the call")
      .Repeated("--label", "KEY=VALUE", flags->labels, "Tag the call, for later queries")
      .Option("--report", "FILE", flags->report, "Write the status, run id and denials as JSON")
      .AfterDashes(flags->command)
      .Action([flags] { return WithReport(flags->report, "", [&] { return Exec(*flags); }); });
}

const Registration kRegistration("exec", Declare);

}  // namespace
}  // namespace cordon::cli::exec_command
