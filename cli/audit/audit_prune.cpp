#include <memory>

#include "audit/index/index.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/plural.h"
#include "audit/journal/time_span.h"
#include "audit/verify/prune.h"
#include "cli/audit/audit.h"
#include "cli/audit/audit_evidence.h"
#include "cli/commands.h"

namespace cordon::cli::audit_prune_command {
namespace {

using audit::Plural;
using audit::Trust;

struct Options {
  std::string before;
  bool allow_unfinished = false;
  bool dry_run = false;
  std::string format;
};

void PrintJson(const audit::Pruning& result, bool dry_run) {
  std::string line;
  audit::JsonWriter json(line);
  json.BeginObject().Bool("dry_run", dry_run).Number("bytes", result.bytes);
  WriteRuns(json, "pruned", result.pruned);
  WriteRuns(json, "kept", result.kept);
  json.EndObject();
  PrintLine(line);
}

void PrintText(const audit::Pruning& result, bool dry_run) {
  uint64_t events = 0;
  for (const audit::RunFindings& run : result.pruned) {
    events += run.events;
    if (dry_run) PrintLine("run " + run.run + ": " + Plural(run.events, "event"));
  }
  bool unfinished = false;
  for (const audit::RunFindings& run : result.kept) {
    PrintLine(Describe("kept run " + run.run, run));
    unfinished |= run.status == Trust::kUnfinished;
  }
  PrintLine((dry_run ? "would prune " : "pruned ") + Plural(result.pruned.size(), "journal") +
            " (" + Plural(events, "event") + ", " + Plural(result.bytes, "byte") + ")");
  if (unfinished) PrintLine("--allow-unfinished also prunes runs that did not finish.");
}

llvm::Expected<int> Prune(const Options& options) {
  CORDON_ASSIGN(const audit::TimeSpan span, audit::ParseTimeSpan(options.before, audit::Now()));
  CORDON_ASSIGN(const std::string store, audit::StoreLocation());
  const audit::PruneRequest request{
      .before = span.begin,
      .worst = options.allow_unfinished ? Trust::kUnfinished : Trust::kVerified,
      .dry_run = options.dry_run};
  CORDON_ASSIGN(const audit::Pruning result, audit::Prune(store, request));
  (options.format == "json" ? PrintJson : PrintText)(result, options.dry_run);
  // The index would otherwise keep the text of the pruned events on disk.
  if (!options.dry_run && !result.pruned.empty()) CORDON_TRY(audit::RemoveIndex({store}));
  return result.kept.empty() ? kExitOk : kExitFinding;
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("prune", "Remove old journals, and sign that it was done");
  command.Option("--before", "TIME", options->before, "Of runs that ended earlier: 90d, or a date")
      .Required()
      .Flag("--allow-unfinished", options->allow_unfinished, "Also of runs that were interrupted")
      .Flag("--dry-run", options->dry_run, "Only say what would be removed");
  DeclareAuditFormat(command, options->format);
  command.Action([options] { return StatusOf(Prune(*options)); });
}

const Registration kRegistration("audit prune", Declare);

}  // namespace
}  // namespace cordon::cli::audit_prune_command
