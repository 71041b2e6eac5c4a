// Removes old journals in a way that can be told from tampering. Each removal is first recorded as
// a signed ledger entry. Only a run that verifies is removed, so pruning cannot hide earlier
// tampering. The run's record and the policies stay.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "audit/verify/findings.h"

namespace cordon::audit {

struct PruneRequest {
  // As FormatTime writes it. Chooses runs that ended earlier, and unfinished ones that began
  // earlier.
  std::string before;
  Trust worst = Trust::kVerified;  // May also be kUnfinished. A run in progress is never pruned.
  bool dry_run = false;
};

struct Pruning {
  std::vector<RunFindings> pruned;
  // Runs that are old enough, but whose status is worse than allowed.
  std::vector<RunFindings> kept;
  uint64_t bytes = 0;  // The total size of the removed files.
};

llvm::Expected<Pruning> Prune(const std::string& store, const PruneRequest& request);

}  // namespace cordon::audit
