// Brings the index up to date. It reads only the ledger's new lines and the journals of runs that
// were not over the last time, and commits as it goes, so interrupted work is not lost.
#pragma once

#include "audit/index/database.h"
#include "audit/index/ledger_tail.h"
#include "audit/store/layout.h"

namespace cordon::audit {

LedgerPosition IndexedPosition(Database& database);

// kStale: it holds events that have since been pruned. Only a new file is rid of all their text.
enum class Freshness { kCurrent, kStale };

// The ledger must continue from IndexedPosition, and nobody else may be updating.
llvm::Expected<Freshness> UpdateIndex(Database& database, const StorePaths& store);

}  // namespace cordon::audit
