// A run's journal is compared with each head that was signed for it: by its checkpoints, by those
// held elsewhere, and by its record. The first head that differs and the last that matches bound
// the change, whatever was rewritten. The lines' own links identify the exact line, unless they
// were rewritten too.
#include "audit/verify/run_check.h"

#include <algorithm>
#include <set>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/line_reader.h"
#include "audit/journal/plural.h"
#include "audit/store/record.h"
#include "audit/store/run_checkpoints.h"
#include "audit/verify/journal_scan.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

llvm::Error CheckFileDigest(const std::string& what, const std::string& path,
                            const std::string& digest) {
  CORDON_ASSIGN(const UniqueFd file, OpenRegularFile(path));
  CORDON_ASSIGN(const Digest found, Sha256OfFile(file.get(), path));
  if (Hex(found) == digest) return llvm::Error::success();
  return MakeError(what + " " + Quoted(path) + " was changed");
}

std::string LedgerLine(const NumberedEntry& entry) {
  return "line " + std::to_string(entry.index + 1) + " of the ledger";
}

class RunCheck {
 public:
  RunCheck(const CatalogRun& run, RunContext& context)
      : run_(run),
        context_(context),
        begin_(Committed(run.begin)),
        finish_(Committed(run.finish)),
        prune_(Committed(run.prune)),
        keys_(context.keys.Between(begin_ == nullptr ? 0 : begin_->index,
                                   finish_ == nullptr ? UINT64_MAX : finish_->index)) {}

  RunFindings Run() &&;

 private:
  const NumberedEntry* Committed(const std::optional<NumberedEntry>& entry) const {
    return entry && entry->index < context_.committed ? &*entry : nullptr;
  }

  llvm::Error OpenRecord();
  llvm::Error OpenCheckpoints();
  llvm::Expected<JournalScan> Scan();
  void CheckJournal(bool recorded);
  llvm::Error CheckFirstLine(const std::string& line);
  llvm::Error CheckHeads(const JournalScan& journal);
  llvm::Error CheckAgainstRecord(const JournalScan& journal) const;
  llvm::Error CheckChanges() const;
  llvm::Error CheckPolicies();
  void CheckPruned();
  void NoteUnfinished();

  const CatalogRun& run_;
  RunContext& context_;
  const NumberedEntry* begin_;
  const NumberedEntry* finish_;
  const NumberedEntry* prune_;
  std::span<const PublicKey> keys_;
  RunFindings findings_;
  std::optional<ExecutionRecord> record_;
  std::vector<SignedHead> heads_;
  std::set<std::string> policies_;
};

llvm::Error RunCheck::OpenRecord() {
  CORDON_ASSIGN(const std::string bundle, ReadRegularFile(run_.paths.Record(), kMaxRecordBytes));
  llvm::Expected<VerifiedStatement> statement = VerifiedStatement::Open(bundle, keys_);
  if (!statement) return NotValid("its record", statement.takeError());
  llvm::Expected<ExecutionRecord> record = ParseRecord(*statement);
  if (!record) return NotValid("its record", record.takeError());
  if (record->run != run_.id) {
    return MakeError("its record is that of run " + Printable(record->run));
  }
  if (finish_ != nullptr &&
      (finish_->digest != Sha256Hex(bundle) || finish_->time != record->finished)) {
    return MakeError("its record does not match " + LedgerLine(*finish_));
  }
  SignedHead head{{record->journal_events}, "its record"};
  std::ranges::copy(llvm::fromHex(record->journal_root).substr(0, head.root.size()),
                    head.root.begin());
  heads_.push_back(head);
  policies_.insert(record->policies.begin(), record->policies.end());
  record_ = std::move(*record);
  return llvm::Error::success();
}

llvm::Error RunCheck::OpenCheckpoints() {
  uint64_t count = 0;
  uint64_t last_size = 0;
  bool torn = false;
  if (Exists(run_.paths.Checkpoints())) {
    std::string problem;
    const auto open = [&](const std::optional<std::string>& note) {
      if (!note) return true;
      const std::string name = "its checkpoint " + std::to_string(++count);
      llvm::Expected<Checkpoint> head = OpenWithAny(*note, keys_);
      if (!head) {
        problem = llvm::toString(NotValid(name, head.takeError()));
      } else if (!head->origin.ends_with(RunOrigin("", run_.id)) || head->size <= last_size) {
        problem = name + " belongs elsewhere";
      } else {
        last_size = head->size;
        heads_.push_back({{head->size, head->root}, name});
      }
      return problem.empty();
    };
    NoteSplitter splitter;
    const auto add = [&](std::string_view line) { return open(splitter.Add(line)); };
    CORDON_ASSIGN(const uint64_t torn_bytes, ForEachLine(run_.paths.Checkpoints(), add));
    if (!problem.empty() || !open(splitter.Finish())) return MakeError(problem);
    torn = torn_bytes > 0 || splitter.pending();
  }
  if (!record_ || (record_->checkpoints == count && !torn)) return llvm::Error::success();
  return MakeError("it has " + Plural(count, "checkpoint") + (torn ? " and a damaged one" : "") +
                   ", but its record counts " + std::to_string(record_->checkpoints));
}

llvm::Expected<JournalScan> RunCheck::Scan() {
  std::set<uint64_t> sizes;
  for (const SignedHead& head : heads_) sizes.insert(head.size);
  const auto start = std::chrono::steady_clock::now();
  CORDON_ASSIGN(JournalScan journal, ScanJournal(run_.paths.Journal(), sizes));
  findings_.hashing = std::chrono::steady_clock::now() - start;
  findings_.events = journal.tree.size();
  findings_.root = Hex(journal.tree.Root());
  return journal;
}

llvm::Error RunCheck::CheckFirstLine(const std::string& line) {
  if (begin_ == nullptr) return MakeError("the ledger has no entry for its start");
  JsonParser parser;
  const JsonObject start = parser.Parse(line);
  if (begin_->digest != Hex(LeafHash(line)) || begin_->time != start.Text("time")) {
    return MakeError("its journal's first line does not match " + LedgerLine(*begin_));
  }
  policies_.emplace(start.Object("policy").Text("digest"));
  findings_.signed_events = 1;
  return llvm::Error::success();
}

llvm::Error RunCheck::CheckHeads(const JournalScan& journal) {
  std::ranges::stable_sort(heads_, {}, &SignedHead::size);
  for (const SignedHead& head : heads_) {
    const auto found = journal.roots.find(head.size);
    if (found == journal.roots.end()) {
      return MakeError("its journal has " + Plural(journal.tree.size(), "event") + ", but " +
                       head.signer + " signs " + std::to_string(head.size));
    }
    if (found->second != head.root) {
      const uint64_t first = findings_.signed_events < head.size ? findings_.signed_events : 0;
      return MakeError("its journal is not the one that " + head.signer +
                       " signs: it first differs in lines " + std::to_string(first + 1) + " to " +
                       std::to_string(head.size));
    }
    findings_.signed_events = head.size;
  }
  return llvm::Error::success();
}

// The root covers each line, so with nothing after the last it covers the file, and hashing the
// file again for the subject's digest would add nothing.
llvm::Error RunCheck::CheckAgainstRecord(const JournalScan& journal) const {
  if (!record_) return llvm::Error::success();
  if (journal.tree.size() > record_->journal_events || journal.torn_bytes > 0) {
    return MakeError("its journal does not end where its record says, after line " +
                     std::to_string(record_->journal_events));
  }
  return CheckChanges();
}

llvm::Error RunCheck::CheckChanges() const {
  const std::string path = run_.paths.Changes();
  if (!record_->changes_digest.empty()) {
    return CheckFileDigest("its list of changes", path, record_->changes_digest);
  }
  if (!Exists(path)) return llvm::Error::success();
  return MakeError("its list of changes " + Quoted(path) + " was added; its record signs none");
}

llvm::Error RunCheck::CheckPolicies() {
  for (const std::string& digest : policies_) {
    if (!IsHex(digest)) return MakeError("its journal does not name its policy");
    const auto [problem, is_new] = context_.policy_problems.try_emplace(digest);
    if (is_new) {
      problem->second =
          llvm::toString(CheckFileDigest("its policy", context_.store.Policy(digest), digest));
    }
    if (!problem->second.empty()) return MakeError(problem->second);
  }
  return llvm::Error::success();
}

void RunCheck::NoteUnfinished() {
  const std::string extent = std::to_string(findings_.signed_events) + " of its " +
                             Plural(findings_.events, "event") +
                             (findings_.signed_events == 1 ? " is signed" : " are signed");
  if (run_.running) {
    findings_.Add(Trust::kRunning, "it is still running; " + extent);
  } else if (record_) {
    findings_.Add(Trust::kUnfinished, "it has a record, but the ledger has no entry for its end");
  } else {
    findings_.Add(Trust::kUnfinished,
                  "it has no record: it was interrupted, or its end was cut off; " + extent);
  }
}

void RunCheck::CheckJournal(bool recorded) {
  // Read the checkpoints first, so that a live run's journal is at least as long as they say.
  findings_.FailOn(OpenCheckpoints());
  llvm::Expected<JournalScan> journal = Scan();
  if (!journal) {
    findings_.FailOn(journal.takeError());
    return;
  }
  if (begin_ == nullptr && !recorded && findings_.events <= 1 && heads_.empty()) {
    findings_.Add(Trust::kUnfinished, "it stopped before it entered the ledger");
    return;
  }
  findings_.FailOn(CheckFirstLine(journal->first_line));
  findings_.FailOn(CheckHeads(*journal));
  findings_.FailOn(CheckAgainstRecord(*journal));
  if (!record_ || findings_.status == Trust::kFailed) {
    findings_.FailOn(FollowJournal(run_.paths.Journal(), run_.id, policies_));
  }
  findings_.FailOn(CheckPolicies());
  if (finish_ == nullptr) NoteUnfinished();
}

// A journal is still there if pruning was interrupted.
void RunCheck::CheckPruned() {
  if (Exists(run_.paths.Journal())) {
    findings_.FailOn(Scan().takeError());
    if (findings_.root != prune_->digest) {
      findings_.Add(Trust::kFailed, "its journal is not the one that was pruned");
    }
  }
  if (record_ && Exists(run_.paths.Changes())) findings_.FailOn(CheckChanges());
  findings_.FailOn(CheckPolicies());
  findings_.Add(Trust::kPruned, "its journal was pruned at " + Printable(prune_->time) +
                                    ", when it was " + Printable(prune_->reason));
}

RunFindings RunCheck::Run() && {
  findings_.run = run_.id;
  if (const auto held = context_.held.find(run_.id); held != context_.held.end()) {
    heads_ = held->second;
  }
  if ((begin_ != nullptr && prune_ == nullptr) || finish_ != nullptr) {
    if (!Exists(run_.paths.folder)) {
      findings_.Add(Trust::kFailed, "it is in the ledger, but was removed");
      return std::move(findings_);
    }
  }
  // A run that is still going may write its record at any moment.
  const bool recorded = finish_ != nullptr || (!run_.running && Exists(run_.paths.Record()));
  if (recorded) findings_.FailOn(OpenRecord());
  if (prune_ != nullptr) {
    CheckPruned();
  } else if (Exists(run_.paths.Journal())) {
    CheckJournal(recorded);
  } else if (begin_ != nullptr || recorded || !heads_.empty()) {
    findings_.Add(Trust::kFailed, "its journal is missing");
  } else {
    findings_.root = Hex(MerkleTree().Root());
    findings_.Add(Trust::kUnfinished, "it stopped before it entered the ledger");
  }
  return std::move(findings_);
}

}  // namespace

RunFindings CheckRun(const CatalogRun& run, RunContext& context) {
  return RunCheck(run, context).Run();
}

std::vector<SignedHead> OpenHeld(std::span<const HeldCheckpoint> held, RunContext& context,
                                 Findings& findings) {
  std::vector<SignedHead> of_ledger;
  const std::string run_prefix = RunOrigin(context.origin, "");
  for (const HeldCheckpoint& one : held) {
    const std::string name = "the checkpoint in " + one.source;
    const auto opened = ToOptional(OpenWithAny(one.note, context.keys.keys()));
    if (opened && opened->origin == context.origin) {
      of_ledger.push_back({{opened->size, opened->root}, name});
    } else if (opened && opened->origin.starts_with(run_prefix)) {
      context.held[opened->origin.substr(run_prefix.size())].push_back(
          {{opened->size, opened->root}, name});
    } else {
      findings.Add(Trust::kFailed, name +
                                       " was not signed for this store: it is of another, or "
                                       "it was changed, or the store was replaced");
      break;
    }
  }
  return of_ledger;
}

}  // namespace cordon::audit
