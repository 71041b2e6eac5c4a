// Appends to the ledger, the store's Merkle log of runs, at a cost logarithmic in its size.
//
// An append writes the line, then the checkpoint, then the frontier. The checkpoint commits: a
// writer that is killed leaves at most one line beyond it, which the next writer drops, so that a
// writer never signs as its own a line that it did not write. The frontier is only a cache, and is
// trusted only if it hashes to the signed root.
//
// Any other disagreement is a power cut or tampering. Refusing would stop all runs after a power
// cut, and continuing silently would hide tampering, so the writer signs a `break` entry first.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "audit/journal/merkle.h"
#include "audit/signing/note.h"
#include "audit/store/layout.h"
#include "audit/store/ledger_entry.h"
#include "support/unique_fd.h"

namespace cordon::audit {

inline constexpr size_t kMaxCheckpointBytes = 65536;

// The extra line in a `key` entry's checkpoint, which names the next key.
std::string NextKeyLine(const PublicKey& next);

// Holds the ledger's exclusive lock for its lifetime. Discard it after an error.
class LedgerWriter {
 public:
  // `key` must outlive the writer. It is replaced if the store's key has been rotated. `own_note`
  // is a checkpoint that the caller signed with `key`, and so needs no checking.
  static llvm::Expected<LedgerWriter> Open(const StorePaths& store, SigningKey& key,
                                           std::string_view own_note = {});

  LedgerWriter(LedgerWriter&&) = default;
  ~LedgerWriter();

  llvm::Error Append(const LedgerEntry& entry);

  // Waits until the ledger and its checkpoint are on the disk.
  llvm::Error Sync();

  // Makes `next` the store's key, by an entry that both keys sign.
  llvm::Error RotateKey(SigningKey next);

  // Identifies the store. It stays the same after a key rotation.
  const std::string& origin() const { return origin_; }
  const std::string& checkpoint() const { return checkpoint_; }

 private:
  LedgerWriter(StorePaths store, SigningKey& key, UniqueFd file);

  llvm::Error FindHead(std::string_view own_note);
  llvm::Expected<bool> ReadCheckpoint();  // False if it was lost.
  bool IsOwnNote(const Checkpoint& head) const;
  llvm::Error RefreshKey();
  bool ResumeFromFrontier(const Checkpoint& checkpoint);
  llvm::Expected<bool> ResumeFromLines(const Checkpoint& checkpoint);
  llvm::Error RecordBreak(std::string reason);
  std::string SignedHead(std::string extension = "") const;

  StorePaths store_;
  SigningKey* key_;
  UniqueFd file_;
  UniqueFd checkpoint_file_;
  UniqueFd frontier_file_;
  std::string origin_;
  std::string checkpoint_;  // The contents of the checkpoint file.
  MerkleTree tree_;
  uint64_t bytes_ = 0;  // The size of the file.
};

}  // namespace cordon::audit
