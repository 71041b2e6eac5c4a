// Brings the index up to date. It reads only the ledger's new lines and the journals of runs that
// were not over the last time, and commits as it goes, so interrupted work is not lost.
#pragma once

#include "audit/index/database.h"
#include "audit/index/ledger_tail.h"
#include "audit/store/layout.h"

namespace cordon::audit {

LedgerPosition IndexedPosition(Database& database);

// kStale means that the index must be rebuilt. Either the ledger does not continue from
// IndexedPosition, or the index holds pruned events, whose text only a new file gets rid of.
enum class Freshness { kCurrent, kStale };

// The caller must be the only one updating the index.
llvm::Expected<Freshness> UpdateIndex(Database& database, const StorePaths& store);

}  // namespace cordon::audit
