#include "audit/verify/verify.h"

#include <algorithm>
#include <set>

#include "audit/journal/merkle.h"
#include "audit/journal/plural.h"
#include "audit/verify/run_check.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

class Verifier {
 public:
  Verifier(const Catalog& catalog, const PublicKey& key)
      : catalog_(catalog), context_{.store = catalog.store, .keys = KeyHistory(key)} {}

  Findings CheckLedger(const CatalogRun* only, std::span<const HeldCheckpoint> held);
  // CheckLedger must have been called.
  RunFindings Check(const CatalogRun& run);

 private:
  llvm::Expected<Checkpoint> OpenHead();
  llvm::Error CheckLines(const Checkpoint& head, std::vector<SignedHead> earlier);
  void CheckHeldRuns(Findings& findings) const;
  void CheckEntries(uint64_t first, Findings& findings) const;
  bool Vouches(const CatalogRun& run) const;

  const Catalog& catalog_;
  RunContext context_;
  bool sound_ = false;  // Whether the ledger's lines are those that were signed.
  bool has_unsigned_line_ = false;
};

llvm::Expected<Checkpoint> Verifier::OpenHead() {
  // Where the checkpoint is damaged, the keys are still traced, so that the runs can be checked.
  CORDON_ASSIGN(context_.keys, KeyHistory::OfStore(context_.keys.keys().front(), catalog_));
  if (!catalog_.checkpoint) return MakeError("its checkpoint is missing or cannot be read");
  llvm::Expected<Checkpoint> head =
      OpenCheckpoint(*catalog_.checkpoint, context_.keys.keys().back());
  if (!head) return NotValid("its checkpoint", head.takeError());
  context_.origin = head->origin;
  return head;
}

llvm::Error Verifier::CheckLines(const Checkpoint& head, std::vector<SignedHead> earlier) {
  for (const Checkpoint& handover : context_.keys.handovers()) {
    earlier.push_back({{handover.size, handover.root}, "a retired key"});
  }
  for (const SignedHead& other : earlier) {
    if (other.size <= head.size) continue;
    return MakeError("it was rolled back: it has " + Plural(head.size, "line") + ", but " +
                     other.signer + " signs " + std::to_string(other.size));
  }
  earlier.push_back({{head.size, head.root}, "its checkpoint"});
  std::ranges::stable_sort(earlier, {}, &SignedHead::size);

  MerkleTree tree;
  std::string_view rest = catalog_.ledger;
  for (const SignedHead& signed_head : earlier) {
    const uint64_t matched = tree.size() < signed_head.size ? tree.size() : 0;
    while (tree.size() < signed_head.size) {
      const size_t end = rest.find('\n');
      if (end == std::string_view::npos) {
        return MakeError("it has " + Plural(tree.size(), "line") + ", but " + signed_head.signer +
                         " signs " + std::to_string(signed_head.size));
      }
      tree.Append(rest.substr(0, end));
      rest.remove_prefix(end + 1);
    }
    if (tree.Root() != signed_head.root) {
      return MakeError("its lines " + std::to_string(matched + 1) + " to " +
                       std::to_string(tree.size()) + " are not those that " + signed_head.signer +
                       " signs");
    }
  }
  if (!rest.empty() && rest.find('\n') < rest.size() - 1) {
    return MakeError("it goes on past the " + Plural(tree.size(), "line") +
                     " that its checkpoint signs");
  }
  has_unsigned_line_ = !rest.empty();
  // Until now every entry counted, so that even in a failed ledger each is compared with its run.
  context_.committed = tree.size();
  sound_ = true;
  return llvm::Error::success();
}

void Verifier::CheckHeldRuns(Findings& findings) const {
  std::set<std::string_view> ids;
  for (const CatalogRun& run : catalog_.runs) ids.insert(run.id);
  for (const auto& [id, heads] : context_.held) {
    if (ids.contains(id)) continue;
    findings.Add(Trust::kFailed, "it has no run " + Printable(id) + ", of which " +
                                     heads.back().signer + " signs " +
                                     Plural(heads.back().size, "event"));
  }
}

void Verifier::CheckEntries(uint64_t first, Findings& findings) const {
  const auto matters = [&](uint64_t index) { return index >= first && index < context_.committed; };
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
}

Findings Verifier::CheckLedger(const CatalogRun* only, std::span<const HeldCheckpoint> held) {
  Findings findings;
  if (llvm::Expected<Checkpoint> head = OpenHead()) {
    findings.FailOn(CheckLines(*head, OpenHeld(held, context_, findings)));
    CheckHeldRuns(findings);
  } else {
    findings.FailOn(head.takeError());
  }
  // What happened before a run began, or to another run's entry, says nothing about it.
  const bool narrow =
      only != nullptr && sound_ && only->begin && only->begin->index < context_.committed;
  if (has_unsigned_line_ && !narrow) {
    findings.Add(Trust::kUnfinished, "its last line is not signed, as when a writer is killed");
  }
  CheckEntries(narrow ? only->begin->index : 0, findings);
  return findings;
}

// Whether the ledger is sound from the run's start on.
bool Verifier::Vouches(const CatalogRun& run) const {
  const uint64_t first = run.begin ? run.begin->index : 0;
  return sound_ && std::ranges::none_of(catalog_.breaks, [&](const NumberedEntry& entry) {
           return entry.index > first && entry.index < context_.committed;
         });
}

RunFindings Verifier::Check(const CatalogRun& run) {
  RunFindings findings = CheckRun(run, context_);
  if (findings.status <= Trust::kPruned && !Vouches(run)) {
    findings.Add(Trust::kUnconfirmed, "its own files are intact, but the ledger is not");
  }
  return findings;
}

}  // namespace

Verification Verify(const Catalog& catalog, const PublicKey& key, const CatalogRun* only,
                    const VerifyOptions& options) {
  Verifier verifier(catalog, key);
  Verification result{.ledger = verifier.CheckLedger(only, options.held)};
  for (const CatalogRun& run : catalog.runs) {
    if (only != nullptr && only->id != run.id) continue;
    if (!options.wanted || options.wanted(run)) result.runs.push_back(verifier.Check(run));
  }
  return result;
}

}  // namespace cordon::audit
