#include <algorithm>
#include <map>
#include <memory>

#include <llvm/ADT/StringExtras.h>

#include "audit/index/check.h"
#include "audit/index/progress.h"
#include "audit/journal/json_writer.h"
#include "audit/journal/plural.h"
#include "audit/store/key_files.h"
#include "audit/verify/run_bundle.h"
#include "cli/audit/audit.h"
#include "cli/audit/audit_evidence.h"
#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli::audit_verify_command {
namespace {

using audit::Trust;

struct Options {
  std::string run;
  std::string key;
  std::string bundle;
  std::vector<std::string> checkpoints;
  bool allow_unfinished = false;
  std::string format;
};

struct Result : audit::Verification {
  Trust Overall() const { return std::max(Worst(), index.status); }

  std::string key;
  size_t held = 0;
  audit::Findings index;
  bool is_of_store = false;  // A bundle has no index.
};

void PrintJson(const Result& result, bool ok) {
  std::string line;
  audit::JsonWriter json(line);
  json.BeginObject().Bool("ok", ok).String("key", result.key);
  json.Number("held_checkpoints", result.held).BeginObject("ledger");
  WriteFindings(json, result.ledger);
  json.EndObject();
  if (result.is_of_store) {
    WriteFindings(json.BeginObject("index"), result.index);
    json.EndObject();
  }
  WriteRuns(json, "runs", result.runs);
  json.EndObject();
  PrintLine(line);
}

// The worst comes last, so that it stays on screen after a long list.
void PrintText(const Result& result, bool ok) {
  std::map<Trust, std::vector<const audit::RunFindings*>> groups;
  uint64_t events = 0;
  for (const audit::RunFindings& run : result.runs) {
    groups[run.status].push_back(&run);
    events += run.events;
  }
  std::vector<std::string> totals;
  for (const auto& [status, runs] : groups) {
    totals.push_back(audit::Plural(runs.size(), "run") + " " + std::string(Name(status)));
    if (status == Trust::kVerified || (status == Trust::kPruned && result.runs.size() > 1))
      continue;
    for (const audit::RunFindings* const run : runs) PrintLine(Describe("run " + run->run, *run));
  }
  if (result.ledger.status != Trust::kVerified) PrintLine(Describe("ledger", result.ledger));
  if (result.index.status != Trust::kVerified) {
    for (const std::string& problem : result.index.problems) PrintLine("index: failed: " + problem);
    PrintLine(
        "Queries may be wrong. Keep index.sqlite if it is evidence, then delete it; the next query "
        "rebuilds it.");
  }
  if (totals.empty()) totals.emplace_back("no runs");
  const std::string held =
      result.held == 0 ? "" : ", " + audit::Plural(result.held, "held checkpoint");
  PrintLine((ok ? "ok: " : "FAILED: ") + llvm::join(totals, ", ") + " (" +
            audit::Plural(events, "event") + ", key " + result.key.substr(0, 16) + held + ")");
  if (!ok && result.Overall() <= Trust::kUnfinished) {
    PrintLine("Nothing else is wrong. --allow-unfinished accepts runs that have not finished.");
  }
}

int Report(const Result& result, const Options& options) {
  const bool ok =
      result.Overall() <= (options.allow_unfinished ? Trust::kUnfinished : Trust::kPruned);
  (options.format == "json" ? PrintJson : PrintText)(result, ok);
  return ok ? kExitOk : kExitFinding;
}

audit::Findings CheckIndex(const audit::StorePaths& store, const audit::CatalogRun* only) {
  audit::Findings findings;
  auto problems = audit::CheckIndex(store, only == nullptr ? "" : only->id);
  if (!problems) {
    findings.FailOn(problems.takeError());
    return findings;
  }
  for (const auto& [run, text] : *problems) {
    findings.Add(Trust::kFailed, run.empty() ? text : "run " + Printable(run) + ": " + text);
  }
  return findings;
}

audit::Verification VerifyShowingProgress(const audit::Catalog& catalog,
                                          const audit::PublicKey& key,
                                          const audit::CatalogRun* only,
                                          std::span<const audit::HeldCheckpoint> held) {
  audit::Progress progress("verifying", only == nullptr ? catalog.runs.size() : 1);
  const auto advance = [&progress](const audit::CatalogRun& /*run*/) {
    progress.Advance(1);
    return true;
  };
  return Verify(catalog, key, only, {held, advance});
}

llvm::Expected<int> VerifyBundle(const Options& options) {
  if (!options.run.empty()) return MakeError("--bundle holds one run, so it takes no RUN");
  if (options.key.empty()) {
    return MakeError("--bundle needs --key, the public key of the store that the run is from");
  }
  CORDON_ASSIGN(const audit::PublicKey key, audit::LoadPublicKey(options.key));
  CORDON_ASSIGN(const auto held, ReadHeld(options.checkpoints));
  CORDON_ASSIGN(audit::Verification found, VerifyRunBundle(options.bundle, key, held));
  return Report({std::move(found), key.Id(), held.size()}, options);
}

llvm::Expected<int> VerifyStore(const Options& options) {
  // Read the held checkpoints first, so that the store cannot be older than they are.
  CORDON_ASSIGN(const auto held, ReadHeld(options.checkpoints));
  CORDON_ASSIGN(const audit::Catalog catalog, ReadOwnCatalog());
  const audit::CatalogRun* only = nullptr;
  if (!options.run.empty()) {
    CORDON_ASSIGN(only, FindRun(catalog, options.run));
  }
  const bool pinned = !options.key.empty();
  llvm::Expected<audit::PublicKey> key =
      audit::LoadPublicKey(pinned ? options.key : catalog.store.PublicKey());
  // The store's own key is part of the evidence, so a bad one is a finding and not a usage error.
  if (!key) return Fail(key.takeError(), pinned ? kExitUsage : kExitFinding);

  const Result result{VerifyShowingProgress(catalog, *key, only, held), key->Id(), held.size(),
                      CheckIndex(catalog.store, only), /*is_of_store=*/true};
  if (result.runs.empty() && result.Worst() != Trust::kFailed) {
    return MakeError("the store " + Quoted(catalog.store.root) + " has no runs to verify");
  }
  return Report(result, options);
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("verify", "Check that the evidence has not been changed");
  command.Positional("RUN", options->run, "A run's id, its start, or 'last'; every run by default")
      .Option("--key", "FILE", options->key, "Trust this public key instead of the store's own")
      .Repeated("--checkpoint", "FILE", options->checkpoints,
                "Checkpoints that were kept elsewhere, which the store must still agree with")
      .Option("--bundle", "DIR", options->bundle, "Check what 'audit bundle' wrote, not the store")
      .Flag("--allow-unfinished", options->allow_unfinished,
            "Accept runs that crashed or are still running");
  DeclareAuditFormat(command, options->format);
  command.Action([options] {
    return StatusOf(options->bundle.empty() ? VerifyStore(*options) : VerifyBundle(*options));
  });
}

const Registration kRegistration("audit verify", Declare);

}  // namespace
}  // namespace cordon::cli::audit_verify_command
