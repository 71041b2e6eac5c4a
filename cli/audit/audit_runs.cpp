#include <memory>

#include "cli/audit/audit.h"
#include "cli/commands.h"

namespace cordon::cli::audit_runs_command {
namespace {

struct Options {
  RunFlags runs;
  std::string from;
  std::string format;
};

std::vector<audit::Cell> Row(const audit::RunEntry& run, audit::JsonParser& parser) {
  const audit::JsonObject start = parser.Parse(run.start);
  const std::string policy = start.Object("policy").Bytes("name");
  const std::string command = audit::CommandText(start.Strings("command"));
  const audit::JsonObject end = parser.Parse(run.end);
  const audit::JsonObject verdicts = end.Object("counts").Object("verdicts");
  const int64_t refusals = audit::SaturatingSum(verdicts.Number("deny").value_or(0),
                                                verdicts.Number("kill").value_or(0));
  return {run.id,
          audit::ShortTime(run.started),
          policy,
          audit::OutcomeText(run, end),
          audit::NumberCell(end.Object("outcome").Number("status")),
          verdicts ? audit::Cell(refusals) : audit::Cell(),
          command};
}

llvm::Error ListRuns(const Options& options, audit::Source& source) {
  CORDON_ASSIGN(const audit::RunFilter filter, options.runs.Parse());
  const audit::Format format = ParseFormat(options.format);
  audit::RowsOut rows(stdout, format,
                      {"run", "started", "policy", "outcome", "status", "denied", "command"});
  audit::JsonParser parser;
  bool any = false;
  CORDON_TRY(source.ForEachRun(filter, [&](const audit::RunEntry& run) {
    any = true;
    if (format == audit::Format::kJson) {
      PrintLine(audit::RunJson(run));
    } else {
      rows.Add(Row(run, parser));
    }
    return CheckOutput();
  }));
  rows.Flush();
  if (!any) PrintNotes({"no run matches"});
  return llvm::Error::success();
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("runs", "List runs, oldest first");
  options->runs.Declare(command);
  DeclareSource(command, options->from);
  DeclareRowFormat(command, options->format);
  Answer(command, [options] {
    return Ask(options->from, [&](audit::Source& source) { return ListRuns(*options, source); });
  });
}

const Registration kRegistration("audit runs", Declare);

}  // namespace
}  // namespace cordon::cli::audit_runs_command
