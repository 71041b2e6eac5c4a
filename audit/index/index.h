// The store's SQLite index. It is derived from the ledger and the journals. Queries update it, and
// runs never do. It is rebuilt whenever it is absent, damaged, of another build, or ahead of the
// ledger.
#pragma once

#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "audit/index/database.h"
#include "audit/store/layout.h"

namespace cordon::audit {

struct Index {
  const StorePaths& store;
  Database& database;  // Held in one read transaction, so queries see a consistent snapshot.
  // Why this is a temporary index, if the store's own could not be used.
  std::string fallback;
  // The user of the index sets this once it has passed on part of an answer.
  bool answered = false;
};

// Calls `use` with an index that is up to date. If `use` finds the index damaged before it has
// answered, it is called again with a new one. It is an error if there is no store.
llvm::Error WithIndex(const StorePaths& store, llvm::function_ref<llvm::Error(Index&)> use);

std::string IndexPath(const StorePaths& store);

// Whether the caller owns the store. Another user's index is never written or trusted.
bool OwnsStore(const StorePaths& store);

// Keeps others from updating or removing the index.
llvm::Expected<UniqueFd> LockIndex(const StorePaths& store);

llvm::Error RemoveIndex(const StorePaths& store);

}  // namespace cordon::audit
