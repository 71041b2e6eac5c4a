#include "audit/verify/key_history.h"

#include <algorithm>

#include "audit/store/ledger.h"
#include "audit/verify/findings.h"

namespace cordon::audit {
namespace {

struct Handover {
  PublicKey previous;
  PublicKey next;
  Checkpoint head;
};

llvm::Expected<Handover> OpenHandover(const NumberedEntry& entry) {
  CORDON_ASSIGN(const PublicKey previous, PublicKey::FromPem(entry.previous_key, "previous"));
  CORDON_ASSIGN(const PublicKey next, PublicKey::FromPem(entry.next_key, "next"));
  CORDON_ASSIGN(Checkpoint head, OpenCheckpoint(entry.checkpoint, previous));
  CORDON_TRY(OpenCheckpoint(entry.checkpoint, next).takeError());
  if (head.size != entry.index || head.extension != NextKeyLine(next)) {
    return MakeError("the previous key signed another");
  }
  return Handover{previous, next, std::move(head)};
}

}  // namespace

llvm::Expected<KeyHistory> KeyHistory::Trace(const PublicKey& trusted,
                                             std::span<const NumberedEntry> rotations) {
  KeyHistory history(trusted);
  for (const NumberedEntry& entry : rotations) {
    const std::string name = "the change of key at line " + std::to_string(entry.index + 1);
    llvm::Expected<Handover> handover = OpenHandover(entry);
    if (!handover) return NotValid(name, handover.takeError());
    if (history.handovers_.empty()) history.keys_ = {handover->previous};
    if (history.keys_.back() != handover->previous) {
      return MakeError(name + " is not signed by the key that was in force");
    }
    history.keys_.push_back(handover->next);
    history.handovers_.push_back(std::move(handover->head));
  }
  const bool related = std::ranges::find(history.keys_, trusted) != history.keys_.end();
  return related ? history : KeyHistory(trusted);
}

llvm::Expected<KeyHistory> KeyHistory::OfStore(const PublicKey& trusted, const Catalog& catalog) {
  const std::optional<Checkpoint> claim = PeekCheckpoint(catalog.checkpoint.value_or(""));
  const auto end = std::ranges::lower_bound(catalog.rotations, claim ? claim->size : UINT64_MAX, {},
                                            &NumberedEntry::index);
  return Trace(trusted, {catalog.rotations.begin(), end});
}

std::span<const PublicKey> KeyHistory::Between(uint64_t first, uint64_t last) const {
  const auto in_force = [this](uint64_t line) {
    return std::ranges::lower_bound(handovers_, line, {}, &Checkpoint::size) - handovers_.begin();
  };
  return {keys_.begin() + in_force(first), keys_.begin() + in_force(std::max(first, last)) + 1};
}

llvm::Expected<Checkpoint> OpenWithAny(std::string_view note, std::span<const PublicKey> keys) {
  for (const PublicKey& key : keys.first(keys.size() - 1)) {
    if (auto opened = ToOptional(OpenCheckpoint(note, key))) return std::move(*opened);
  }
  return OpenCheckpoint(note, keys.back());
}

}  // namespace cordon::audit
