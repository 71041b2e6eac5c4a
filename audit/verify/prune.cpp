#include "audit/verify/prune.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "audit/journal/timestamp.h"
#include "audit/store/key_files.h"
#include "audit/store/ledger.h"
#include "audit/verify/verify.h"

namespace cordon::audit {
namespace {

// The journal is removed last, so a leftover journal shows that pruning was interrupted.
std::array<std::string, 3> PrunedFiles(const RunPaths& run) {
  return {run.Checkpoints(), run.Changes(), run.Journal()};
}

uint64_t SizeOf(const RunPaths& run) {
  uint64_t bytes = 0;
  for (const std::string& path : PrunedFiles(run)) {
    struct stat status;
    if (::lstat(path.c_str(), &status) == 0) bytes += status.st_size;
  }
  return bytes;
}

llvm::Error RemoveFiles(const RunPaths& run) {
  for (const std::string& path : PrunedFiles(run)) {
    if (::unlink(path.c_str()) != 0 && errno != ENOENT) return SysError("remove", path);
  }
  return llvm::Error::success();
}

bool IsOlder(const CatalogRun& run, const std::string& before) {
  if (run.running) return false;
  if (run.finish) return run.finish->time < before;
  return run.begin ? run.begin->time < before : run.date < DateOf(before);
}

// Takes the ledger's lock anew for each entry, so that runs can start meanwhile.
llvm::Error EnterInLedger(const StorePaths& store, const std::vector<RunFindings>& runs) {
  CORDON_ASSIGN(SigningKey key, LoadOrCreateKey(store));
  for (const RunFindings& run : runs) {
    if (run.status == Trust::kPruned) continue;
    CORDON_ASSIGN(LedgerWriter ledger, LedgerWriter::Open(store, key));
    CORDON_TRY(ledger.Append({.type = LedgerEntry::Type::kPrune,
                              .time = FormatTime(Now()),
                              .run = run.run,
                              .digest = run.root,
                              .reason = std::string(Name(run.status))}));
  }
  // A power cut must not keep the removals and lose the entries.
  CORDON_ASSIGN(LedgerWriter ledger, LedgerWriter::Open(store, key));
  return ledger.Sync();
}

}  // namespace

llvm::Expected<Pruning> Prune(const std::string& store, const PruneRequest& request) {
  CORDON_ASSIGN(const Catalog catalog,
                ReadCatalog(store, request.dry_run ? CatalogUse::kReading : CatalogUse::kPruning));
  CORDON_ASSIGN(const PublicKey key, LoadPublicKey(catalog.store.PublicKey()));
  std::vector<const CatalogRun*> old_runs;
  const auto wanted = [&](const CatalogRun& run) {
    const bool done = run.prune && !Exists(run.paths.Journal());
    if (done || !IsOlder(run, request.before)) return false;
    old_runs.push_back(&run);
    return true;
  };
  Verification verification = Verify(catalog, key, nullptr, {.wanted = wanted});

  Pruning result;
  std::vector<const RunPaths*> folders;
  for (size_t i = 0; i < old_runs.size(); ++i) {
    RunFindings& run = verification.runs[i];
    const bool in_doubt =
        run.status == Trust::kUnfinished && verification.ledger.status == Trust::kFailed;
    if (in_doubt) run.Add(Trust::kUnconfirmed, "the ledger failed");
    if (run.status > std::max(request.worst, Trust::kPruned)) {
      result.kept.push_back(std::move(run));
      continue;
    }
    result.bytes += SizeOf(old_runs[i]->paths);
    folders.push_back(&old_runs[i]->paths);
    result.pruned.push_back(std::move(run));
  }
  if (request.dry_run || folders.empty()) return result;
  CORDON_TRY(EnterInLedger(catalog.store, result.pruned));
  for (const RunPaths* const run : folders) CORDON_TRY(RemoveFiles(*run));
  return result;
}

}  // namespace cordon::audit
