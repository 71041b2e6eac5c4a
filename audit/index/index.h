// The store's SQLite index. It is derived from the ledger and the journals, is brought up to date
// by whoever asks a question and never by a run, and is built anew whenever it is absent, damaged,
// of another build, or ahead of the ledger.
#pragma once

#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "audit/index/database.h"
#include "audit/store/layout.h"

namespace cordon::audit {

struct Index {
  const StorePaths& store;
  Database& database;  // Within one read transaction, so it is of one moment.
  // Why this is a temporary index, if the store's own could not be used.
  std::string fallback;
  // The user of the index sets this once it has passed on part of an answer.
  bool answered = false;
};

// Calls `use` with an index that is up to date. If that meets damage before it has answered, it is
// called again with a new one. It is an error if there is no store.
llvm::Error WithIndex(const StorePaths& store, llvm::function_ref<llvm::Error(Index&)> use);

std::string IndexPath(const StorePaths& store);

// Whether the store is the caller's own. Nobody else's index is written or believed.
bool OwnsStore(const StorePaths& store);

// Keeps others from updating or removing the index.
llvm::Expected<UniqueFd> LockIndex(const StorePaths& store);

llvm::Error RemoveIndex(const StorePaths& store);

}  // namespace cordon::audit
