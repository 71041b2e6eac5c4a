// Tells the index which runs have begun, finished or been pruned since it last looked, at a cost
// that depends only on what is new.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "audit/index/rows.h"
#include "audit/store/layout.h"

namespace cordon::audit {

// How much of the ledger was read, and the last line of that.
struct LedgerPosition {
  int64_t bytes = 0;
  std::string tail;
};

// The ledger's shared lock, under which runs neither begin nor finish. Empty without a ledger.
llvm::Expected<UniqueFd> HoldLedger(const StorePaths& store);

// Whether the ledger still has that line at that place.
bool LedgerContinues(const StorePaths& store, const LedgerPosition& position);

struct LedgerNews {
  LedgerPosition position;
  // Ordered by first mention. For a run that began earlier, only the new entries are filled in.
  std::vector<LedgerRun> runs;
};

// Reads from `from` up to the byte `until`, or to the end.
llvm::Expected<LedgerNews> ReadLedger(const StorePaths& store, const LedgerPosition& from,
                                      std::optional<int64_t> until = std::nullopt);

// The runs that have a folder, by date and id.
std::vector<LedgerRun> ListRunFolders(const StorePaths& store);

}  // namespace cordon::audit
