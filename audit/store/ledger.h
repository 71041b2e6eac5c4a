// Appends to the ledger, the store's Merkle log of runs, at a cost logarithmic in its size.
//
// An append writes the line, then the checkpoint, then the frontier. The checkpoint commits: a
// writer that is killed leaves at most one line beyond it, which the next writer drops, so that the
// key never vouches for a line as its own unless it wrote it. The frontier is only a cache, and is
// believed only if it hashes to the signed root.
//
// Any other disagreement is a power cut or tampering. Refusing would stop all runs after a power
// cut, and signing on would hide tampering, so the writer signs a `break` entry first.
#pragma once

#include <cstdint>
#include <string>

#include "audit/journal/merkle.h"
#include "audit/signing/note.h"
#include "audit/store/layout.h"
#include "audit/store/ledger_entry.h"
#include "support/unique_fd.h"

namespace cordon::audit {

inline constexpr size_t kMaxCheckpointBytes = 65536;

// Holds the ledger's exclusive lock for as long as it lives.
class LedgerWriter {
 public:
  // `key` must outlive the writer.
  static llvm::Expected<LedgerWriter> Open(const StorePaths& store, const SigningKey& key);

  llvm::Error Append(const LedgerEntry& entry);

 private:
  LedgerWriter(StorePaths store, const SigningKey& key, UniqueFd file);

  llvm::Error FindHead();
  bool ResumeFromFrontier(const Checkpoint& checkpoint);
  llvm::Expected<bool> ResumeFromLines(const Checkpoint& checkpoint);
  llvm::Error RecordBreak(std::string reason, std::string checkpoint);
  std::string SignedHead() const;

  StorePaths store_;
  const SigningKey* key_;
  UniqueFd file_;
  std::string origin_;
  MerkleTree tree_;
  uint64_t bytes_ = 0;  // The size of the file.
};

}  // namespace cordon::audit
