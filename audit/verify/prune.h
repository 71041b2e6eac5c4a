// Removes old journals without looking like a cover-up. Each removal is first a signed entry of the
// ledger, and only a run that verifies is removed, so pruning cannot hide earlier tampering.
// A run's record stays, and so do the policies.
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
  Trust worst = Trust::kVerified;  // Or kUnfinished. A run that is going is never pruned.
  bool dry_run = false;
};

struct Pruning {
  std::vector<RunFindings> pruned;
  std::vector<RunFindings> kept;  // Old enough, but worse than was allowed.
  uint64_t bytes = 0;             // Of the files that were removed.
};

llvm::Expected<Pruning> Prune(const std::string& store, const PruneRequest& request);

}  // namespace cordon::audit
