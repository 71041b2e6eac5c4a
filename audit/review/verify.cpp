#include "audit/review/verify.h"

#include <algorithm>
#include <array>
#include <map>

#include "audit/journal/line_reader.h"
#include "audit/journal/merkle.h"
#include "audit/review/plural.h"
#include "audit/signing/note.h"
#include "audit/store/record.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

struct JournalScan {
  MerkleTree tree;
  uint64_t torn_bytes = 0;
  // Of the first line.
  std::string first_leaf;
  std::string started;
  std::string policy_digest;
};

class Verifier {
 public:
  Verifier(const Catalog& catalog, const PublicKey& key) : catalog_(catalog), key_(key) {}

  Findings CheckLedger(const CatalogRun* only);
  RunFindings CheckRun(const CatalogRun& run);

  // Whether the ledger is sound from the run's start on. CheckLedger must have been called.
  bool Vouches(const CatalogRun& run) const;

 private:
  llvm::Error CheckCheckpoint(Findings& findings);
  const LedgerEntry* Committed(const std::optional<NumberedEntry>& entry) const;
  llvm::Expected<JournalScan> ScanJournal(const CatalogRun& run);
  llvm::Error CheckSequence(const CatalogRun& run);
  llvm::Error CheckBegin(const CatalogRun& run, const JournalScan& journal) const;
  llvm::Error CheckRecord(const CatalogRun& run, const JournalScan& journal) const;
  llvm::Error CheckPolicy(const std::string& digest);

  const Catalog& catalog_;
  const PublicKey& key_;
  JsonParser parser_;
  std::optional<uint64_t> committed_;            // How many lines a matching checkpoint covers.
  std::map<std::string, std::string> policies_;  // What is wrong with each, if anything.
};

void FailOn(llvm::Error error, Findings& findings) {
  if (error) findings.Add(Trust::kFailed, llvm::toString(std::move(error)));
}

llvm::Error Within(const std::string& what, llvm::Error error) {
  return MakeError(what + " is not valid: " + llvm::toString(std::move(error)));
}

llvm::Error Verifier::CheckCheckpoint(Findings& findings) {
  if (!catalog_.checkpoint) return MakeError("its checkpoint is missing or cannot be read");
  llvm::Expected<Checkpoint> checkpoint = OpenCheckpoint(*catalog_.checkpoint, key_);
  if (!checkpoint) return Within("its checkpoint", checkpoint.takeError());
  MerkleTree tree;
  std::string_view rest = catalog_.ledger;
  while (tree.size() < checkpoint->size) {
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) {
      return MakeError("it has " + Plural(tree.size(), "line") + ", but its checkpoint signs " +
                       std::to_string(checkpoint->size));
    }
    tree.Append(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  if (tree.Root() != checkpoint->root) {
    return MakeError("its lines are not those that its checkpoint signs");
  }
  if (!rest.empty()) {
    if (rest.find('\n') < rest.size() - 1) {
      return MakeError("it goes on past the " + Plural(tree.size(), "line") +
                       " that its checkpoint signs");
    }
    findings.Add(Trust::kUnfinished, "its last line is not signed, as when a writer is killed");
  }
  committed_ = tree.size();
  return llvm::Error::success();
}

Findings Verifier::CheckLedger(const CatalogRun* only) {
  Findings findings;
  FailOn(CheckCheckpoint(findings), findings);
  // What happened before a run began, or to another run's entry, says nothing about it.
  uint64_t first = 0;
  if (only != nullptr && committed_ && Committed(only->begin) != nullptr) {
    findings = {};
    first = only->begin->index;
  }
  const auto matters = [&](uint64_t index) {
    return index >= first && index < committed_.value_or(UINT64_MAX);
  };
  for (const NumberedEntry& entry : catalog_.breaks) {
    if (!matters(entry.index)) continue;
    findings.Add(Trust::kFailed, "line " + std::to_string(entry.index + 1) + " records that at " +
                                     Printable(entry.time) + " " + Printable(entry.reason) +
                                     ", after a power cut or tampering");
  }
  const auto unreadable = std::ranges::find_if(catalog_.unreadable_lines, matters);
  if (unreadable != catalog_.unreadable_lines.end()) {
    findings.Add(Trust::kFailed, "line " + std::to_string(*unreadable + 1) +
                                     " is damaged, or is not supported by this version");
  }
  return findings;
}

bool Verifier::Vouches(const CatalogRun& run) const {
  return committed_ && std::ranges::none_of(catalog_.breaks, [&](const NumberedEntry& entry) {
           return entry.index > run.begin->index && entry.index < *committed_;
         });
}

// Where the checkpoint failed, every entry is still compared with its run, to find the changed one.
const LedgerEntry* Verifier::Committed(const std::optional<NumberedEntry>& entry) const {
  return entry && entry->index < committed_.value_or(UINT64_MAX) ? &*entry : nullptr;
}

llvm::Expected<JournalScan> Verifier::ScanJournal(const CatalogRun& run) {
  JournalScan scan;
  const auto add = [&](std::string_view line) {
    if (scan.tree.size() == 0) {
      const JsonObject start = parser_.Parse(line);
      scan.first_leaf = Hex(LeafHash(line));
      scan.started = start.Text("time");
      scan.policy_digest = start.Object("policy").Text("digest");
    }
    scan.tree.Append(line);
    return true;
  };
  CORDON_ASSIGN(scan.torn_bytes, ForEachLine(run.paths.Journal(), add));
  return scan;
}

// Says where a journal went wrong, which its root cannot.
llvm::Error Verifier::CheckSequence(const CatalogRun& run) {
  int64_t seq = 0;
  bool in_order = true;
  const auto check = [&](std::string_view line) {
    const JsonObject event = parser_.Parse(line);
    in_order = event.Number("seq") == seq++ && event.Text("run") == run.id;
    return in_order;
  };
  CORDON_TRY(ForEachLine(run.paths.Journal(), check).takeError());
  if (in_order) return llvm::Error::success();
  return MakeError("line " + std::to_string(seq) + " of its journal is not its event " +
                   std::to_string(seq - 1));
}

llvm::Error Verifier::CheckBegin(const CatalogRun& run, const JournalScan& journal) const {
  const LedgerEntry* const begin = Committed(run.begin);
  if (begin == nullptr) return MakeError("the ledger has no entry for its start");
  if (begin->digest == journal.first_leaf && begin->time == journal.started) {
    return llvm::Error::success();
  }
  return MakeError("its journal's first line does not match line " +
                   std::to_string(run.begin->index + 1) + " of the ledger");
}

llvm::Error Verifier::CheckRecord(const CatalogRun& run, const JournalScan& journal) const {
  CORDON_ASSIGN(const std::string bundle, ReadRegularFile(run.paths.Record(), kMaxRecordBytes));
  llvm::Expected<VerifiedStatement> statement = VerifiedStatement::Open(bundle, key_);
  if (!statement) return Within("its record", statement.takeError());
  llvm::Expected<ExecutionRecord> record = ParseRecord(*statement);
  if (!record) return Within("its record", record.takeError());
  if (record->run != run.id)
    return MakeError("its record is that of run " + Printable(record->run));
  const LedgerEntry* const finish = Committed(run.finish);
  if (finish != nullptr &&
      (finish->digest != Sha256Hex(bundle) || finish->time != record->finished)) {
    return MakeError("its record does not match line " + std::to_string(run.finish->index + 1) +
                     " of the ledger");
  }
  if (journal.tree.size() != record->journal_events) {
    return MakeError("its journal has " + Plural(journal.tree.size(), "event") +
                     ", but its record signs " + std::to_string(record->journal_events));
  }
  // The root covers each line, so with nothing after the last it covers the file, and hashing the
  // file again for the subject's digest would add nothing.
  if (Hex(journal.tree.Root()) != record->journal_root || journal.torn_bytes > 0 ||
      journal.policy_digest != record->policy_digest) {
    return MakeError("its journal is not the one that its record signs");
  }
  return llvm::Error::success();
}

llvm::Error Verifier::CheckPolicy(const std::string& digest) {
  const auto check = [&]() -> llvm::Error {
    const std::string path = catalog_.store.Policy(digest);
    CORDON_ASSIGN(const UniqueFd file, OpenRegularFile(path));
    CORDON_ASSIGN(const Digest found, Sha256OfFile(file.get(), path));
    if (Hex(found) == digest) return llvm::Error::success();
    return MakeError("its policy " + Quoted(path) + " was changed");
  };
  if (!IsHex(digest)) return MakeError("its journal does not name its policy");
  const auto [policy, is_new] = policies_.try_emplace(digest);
  if (is_new) policy->second = llvm::toString(check());
  return policy->second.empty() ? llvm::Error::success() : MakeError(policy->second);
}

RunFindings Verifier::CheckRun(const CatalogRun& run) {
  RunFindings findings;
  findings.run = run.id;
  const bool begun = Committed(run.begin) != nullptr;
  const bool finished = Committed(run.finish) != nullptr;
  // A run that is still going may write its record at any moment.
  const bool recorded = finished || (!run.running && Exists(run.paths.Record()));
  JournalScan journal;
  if (Exists(run.paths.Journal())) {
    llvm::Expected<JournalScan> scan = ScanJournal(run);
    FailOn(scan.takeError(), findings);
    if (findings.status == Trust::kFailed) return findings;
    journal = std::move(*scan);
  } else if (begun || recorded) {
    findings.Add(Trust::kFailed, Exists(run.paths.folder) ? "its journal is missing"
                                                          : "it is in the ledger, but was removed");
    return findings;
  }
  findings.events = journal.tree.size();
  if (!begun && !recorded && findings.events <= 1) {
    findings.Add(Trust::kUnfinished, "it stopped before it entered the ledger");
    return findings;
  }

  FailOn(CheckBegin(run, journal), findings);
  if (findings.status != Trust::kFailed) FailOn(CheckPolicy(journal.policy_digest), findings);
  if (recorded) FailOn(CheckRecord(run, journal), findings);
  if (!recorded || findings.status == Trust::kFailed) FailOn(CheckSequence(run), findings);
  if (run.running) {
    findings.Add(Trust::kRunning, "it is still running, so only its start is signed");
  } else if (!finished) {
    findings.Add(Trust::kUnfinished,
                 recorded ? "it has a record, but the ledger has no entry for its end"
                          : "it has no record, so only its start is signed: it crashed, or its "
                            "end was cut off");
  }
  return findings;
}

}  // namespace

std::string_view Name(Trust trust) {
  constexpr std::array kNames = {"verified", "running", "unfinished", "unconfirmed", "failed"};
  return kNames[static_cast<size_t>(trust)];
}

void Findings::Add(Trust trust, std::string problem) {
  status = std::max(status, trust);
  problems.push_back(std::move(problem));
}

Trust Verification::Worst() const {
  Trust worst = ledger.status;
  for (const RunFindings& run : runs) worst = std::max(worst, run.status);
  return worst;
}

Verification Verify(const Catalog& catalog, const PublicKey& key, const CatalogRun* only) {
  Verifier verifier(catalog, key);
  Verification result{.ledger = verifier.CheckLedger(only)};
  for (const CatalogRun& run : catalog.runs) {
    if (only != nullptr && only->id != run.id) continue;
    RunFindings findings = verifier.CheckRun(run);
    if (findings.status == Trust::kVerified && !verifier.Vouches(run)) {
      findings.Add(Trust::kUnconfirmed, "its own files are intact, but the ledger is not");
    }
    result.runs.push_back(std::move(findings));
  }
  return result;
}

}  // namespace cordon::audit
