// Brings the index up to date. It reads only the ledger's new lines and the journals of runs that
// were not over the last time, and commits as it goes, so interrupted work is not lost.
#pragma once

#include "audit/index/database.h"
#include "audit/index/ledger_tail.h"
#include "audit/store/layout.h"

namespace cordon::audit {

LedgerPosition IndexedPosition(Database& database);

// kStale: the ledger does not continue from IndexedPosition, or the index holds events that have
// since been pruned, of whose text only a new file is rid.
enum class Freshness { kCurrent, kStale };

// Nobody else may be updating.
llvm::Expected<Freshness> UpdateIndex(Database& database, const StorePaths& store);

}  // namespace cordon::audit
