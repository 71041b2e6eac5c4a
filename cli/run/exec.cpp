#include <memory>

#include "cli/commands.h"
#include "cli/run/run_flags.h"
#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/os/callers_stream.h"

namespace cordon::cli::exec_command {
namespace {

struct ExecFlags {
  std::string run;
  std::string time;
  std::vector<std::string> labels;
  std::string folder;
  std::vector<std::string> variables;
  bool has_terminal = false;
  bool in_background = false;
  std::string report;
  std::vector<std::string> command;
};

// An error does not repeat the flag, since its value may be a secret.
llvm::Expected<std::map<std::string, std::string>> ParseVariables(
    const std::vector<std::string>& flags) {
  std::map<std::string, std::string> variables;
  for (const std::string& flag : flags) {
    const size_t equals = flag.find('=');
    if (equals == 0 || equals == std::string::npos) return MakeError("--env takes NAME=VALUE");
    variables[flag.substr(0, equals)] = flag.substr(equals + 1);
  }
  return variables;
}

llvm::Expected<enforcer::RunReport> Exec(const ExecFlags& flags) {
  enforcer::CallRequest request{
      .command = flags.command, .in_background = flags.in_background, .folder = flags.folder};
  if (flags.has_terminal) request.terminal.emplace();
  CORDON_ASSIGN(request.variables, ParseVariables(flags.variables));
  CORDON_ASSIGN(request.labels, ParseLabels(flags.labels));
  CORDON_ASSIGN(request.time_limit, ParseTimeFlag("--time", flags.time));
  CORDON_ASSIGN(enforcer::RunReport report, enforcer::Call(flags.run, std::move(request)));
  PrintDenials(report);
  if (flags.in_background && report.outcome.status == 0) {
    CORDON_TRY(enforcer::WriteToCaller(STDOUT_FILENO, std::to_string(report.call) + "\n",
                                       "standard output"));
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
      .Option("--cwd", "FOLDER", flags->folder, "Start the command in this folder of the sandbox")
      .Repeated("--env", "NAME=VALUE", flags->variables, "Set a variable for the command")
      .Flag("--tty", flags->has_terminal, "Give the command a terminal")
      .Flag("--background", flags->in_background,
            "Print the call's number once it has started, and leave it running")
      .Option("--report", "FILE", flags->report, "Write the status, run id and denials as JSON")
      .AfterDashes(flags->command)
      .Action([flags] { return WithReport(flags->report, "", [&] { return Exec(*flags); }); });
}

const Registration kRegistration("exec", Declare);

}  // namespace
}  // namespace cordon::cli::exec_command
