// The keys that a store has had, traced from the one that the verifier trusts. Both keys sign each
// handover, so trust can be traced in either direction.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "audit/signing/note.h"
#include "audit/verify/catalog.h"

namespace cordon::audit {

class KeyHistory {
 public:
  // A store that only ever had this key.
  explicit KeyHistory(const PublicKey& key) : keys_{key} {}

  // `rotations` are `key` entries, in the ledger's order.
  static llvm::Expected<KeyHistory> Trace(const PublicKey& trusted,
                                          std::span<const NumberedEntry> rotations);

  // Leaves out an entry that the store's checkpoint does not cover.
  static llvm::Expected<KeyHistory> OfStore(const PublicKey& trusted, const Catalog& catalog);

  // Oldest first.
  std::span<const PublicKey> keys() const { return keys_; }
  // Those that were in force at some line of the ledger from `first` to `last`.
  std::span<const PublicKey> Between(uint64_t first, uint64_t last) const;

  // The ledger's head as each retired key signed it at its handover. A head's size is the index of
  // the handover's entry.
  const std::vector<Checkpoint>& handovers() const { return handovers_; }

 private:
  std::vector<PublicKey> keys_;
  std::vector<Checkpoint> handovers_;
};

// `keys` is not empty.
llvm::Expected<Checkpoint> OpenWithAny(std::string_view note, std::span<const PublicKey> keys);

}  // namespace cordon::audit
