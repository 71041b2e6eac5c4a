#include <map>
#include <memory>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/json_writer.h"
#include "audit/review/plural.h"
#include "audit/review/verify.h"
#include "audit/store/key_files.h"
#include "cli/audit.h"
#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli {
namespace {

using audit::Trust;

struct Options {
  std::string run;
  std::string key;
  bool allow_unfinished = false;
  std::string format;
};

void PrintJson(const audit::Verification& result, const std::string& key, bool ok) {
  std::string line;
  audit::JsonWriter json(line);
  const auto write = [&json](const audit::Findings& findings) {
    json.String("status", Name(findings.status)).Strings("problems", findings.problems).EndObject();
  };
  json.BeginObject().Bool("ok", ok).String("key", key).BeginObject("ledger");
  write(result.ledger);
  json.BeginArray("runs");
  for (const audit::RunFindings& run : result.runs) {
    json.BeginObject().String("run", run.run).Number("events", run.events);
    write(run);
  }
  json.EndArray().EndObject();
  PrintLine(line);
}

void PrintFindings(const std::string& subject, const audit::Findings& findings) {
  PrintLine(subject + ": " + std::string(Name(findings.status)) + ": " +
            llvm::join(findings.problems, "; "));
}

// The worst comes last, where a long list leaves it in sight.
void PrintText(const audit::Verification& result, const std::string& key, bool ok) {
  std::map<Trust, std::vector<const audit::RunFindings*>> groups;
  uint64_t events = 0;
  for (const audit::RunFindings& run : result.runs) {
    groups[run.status].push_back(&run);
    events += run.events;
  }
  std::vector<std::string> totals;
  for (const auto& [status, runs] : groups) {
    totals.push_back(audit::Plural(runs.size(), "run") + " " + std::string(Name(status)));
    if (status == Trust::kVerified) continue;
    for (const audit::RunFindings* const run : runs) PrintFindings("run " + run->run, *run);
  }
  if (result.ledger.status != Trust::kVerified) PrintFindings("ledger", result.ledger);
  if (totals.empty()) totals.emplace_back("no runs");
  PrintLine((ok ? "ok: " : "FAILED: ") + llvm::join(totals, ", ") + " (" +
            audit::Plural(events, "event") + ", key " + key.substr(0, 16) + ")");
  if (!ok && result.Worst() <= Trust::kUnfinished) {
    PrintLine("Nothing else is wrong. --allow-unfinished accepts runs that have not finished.");
  }
}

int Verify(const Options& options) {
  llvm::Expected<audit::Catalog> catalog = OpenCatalog();
  if (!catalog) return Fail(catalog.takeError(), kExitUsage);
  const audit::CatalogRun* only = nullptr;
  if (!options.run.empty()) {
    llvm::Expected<const audit::CatalogRun*> found = FindRun(*catalog, options.run);
    if (!found) return Fail(found.takeError(), kExitUsage);
    only = *found;
  }
  const bool pinned = !options.key.empty();
  llvm::Expected<audit::PublicKey> key =
      audit::LoadPublicKey(pinned ? options.key : catalog->store.PublicKey());
  // The store's own key is part of the evidence.
  if (!key) return Fail(key.takeError(), pinned ? kExitUsage : kExitFinding);

  const audit::Verification result = audit::Verify(*catalog, *key, only);
  const Trust worst = result.Worst();
  if (result.runs.empty() && worst != Trust::kFailed) {
    return Fail(MakeError("the store " + Quoted(catalog->store.root) + " has no runs to verify"),
                kExitUsage);
  }
  const bool ok = worst <= (options.allow_unfinished ? Trust::kUnfinished : Trust::kVerified);
  const auto print = options.format == "json" ? PrintJson : PrintText;
  print(result, Hex(key->Fingerprint()), ok);
  return ok ? kExitOk : kExitFinding;
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("verify", "Check that the evidence has not been changed");
  command.Positional("RUN", options->run, "A run's id, its start, or 'last'; every run by default")
      .Option("--key", "FILE", options->key, "Trust this public key instead of the store's own")
      .Flag("--allow-unfinished", options->allow_unfinished,
            "Accept runs that crashed or are still running");
  DeclareAuditFormat(command, options->format);
  command.Action([options] { return Verify(*options); });
}

const Registration kRegistration("audit verify", Declare);

}  // namespace
}  // namespace cordon::cli
