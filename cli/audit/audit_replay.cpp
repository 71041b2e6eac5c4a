#include <memory>

#include "audit/index/progress.h"
#include "audit/review/coverage.h"
#include "audit/review/replay.h"
#include "cli/audit/audit.h"
#include "cli/audit/audit_evidence.h"
#include "cli/commands.h"
#include "compiler/check/load.h"

namespace cordon::cli::audit_replay_command {
namespace {

struct Options {
  std::string policy;
  LoadOptions load;
  RunFlags runs;
  std::string format;
};

void PrintDifferences(const audit::Replay& replay, audit::Format format) {
  audit::RowsOut rows(
      stdout, format,
      {"was", "now", "kind", "target", "detail", "rule", "count", "runs", "last_run"});
  for (const auto& [action, tally] : replay.differences()) {
    rows.Add({action.was, action.now, action.kind, action.target, audit::TextCell(action.detail),
              action.rule, tally.count, tally.runs, tally.last_run});
  }
  rows.Flush();
}

llvm::Error ReplayRuns(audit::Source& source, const audit::RunFilter& filter, uint64_t runs,
                       audit::Replay& replay) {
  audit::Progress progress("replaying", runs);
  audit::JsonParser parser;
  const auto add = [&](std::string_view line) {
    replay.Add(parser.Parse(line));
    return llvm::Error::success();
  };
  return source.ForEachRun(filter, [&](const audit::RunEntry& run) -> llvm::Error {
    progress.Advance(1);
    replay.BeginRun(run.id, parser.Parse(run.start));
    CORDON_TRY(source.ForEachEvent({.runs = {run.id, filter.since, filter.until}}, add));
    if (run.state != audit::RunState::kFinished) replay.AddUnended();
    return llvm::Error::success();
  });
}

llvm::Expected<int> Replay(const Options& options) {
  CORDON_ASSIGN(const audit::RunFilter filter, options.runs.Parse());
  CORDON_ASSIGN(const LoadedPolicy loaded, LoadPolicy(options.policy, options.load));
  if (!loaded.policy) {
    std::fputs(loaded.diagnostics.c_str(), stderr);
    return kExitUsage;
  }
  audit::Replay replay(*loaded.policy);
  const auto answer = [&](audit::Source& source) -> llvm::Error {
    CORDON_ASSIGN(const std::vector<audit::RunClass> classes, source.Classify(filter));
    // With no runs, "no differences" would look like good news.
    if (classes.empty()) return MakeError("no run matches");
    CORDON_TRY(ReplayRuns(source, filter, audit::CountRuns(classes), replay));
    PrintDifferences(replay, ParseFormat(options.format));
    PrintNotes(replay.Notes());
    PrintNotes(audit::ExplainCoverage(audit::Subjects({}), classes));
    return llvm::Error::success();
  };
  CORDON_TRY(AskStore(answer));
  return replay.differences().empty() ? kExitOk : kExitFinding;
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand(
      "replay", "List the past actions that a new policy would decide differently");
  command.Option("-p,--policy", "FILE|DIR", options->policy, "The new policy, or its bundle")
      .Required()
      .Repeated("--set", "NAME=VALUE", options->load.set, "Give a param a value")
      .Option("--name", "POLICY", options->load.name, "The main policy, in a file with several");
  options->runs.Declare(command, "--ran-under");
  DeclareRowFormat(command, options->format);
  command.Action([options] { return StatusOf(Replay(*options)); });
}

const Registration kRegistration("audit replay", Declare);

}  // namespace
}  // namespace cordon::cli::audit_replay_command
