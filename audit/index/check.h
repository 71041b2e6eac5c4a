// Compares the index with the ledger and the journals. This detects an index that was changed to
// hide an event from queries, and a journal that changed after it was indexed.
#pragma once

#include <string>
#include <vector>

#include "audit/store/layout.h"

namespace cordon::audit {

struct IndexProblem {
  std::string run;  // Empty if it concerns no one run.
  std::string text;
};

// Checks the run with the id `only`, or every run and the file's structure if that is empty. It
// changes no row. An index that is absent, or that no query would use, has no problems, and neither
// has one that is merely behind.
llvm::Expected<std::vector<IndexProblem>> CheckIndex(const StorePaths& store,
                                                     const std::string& only);

}  // namespace cordon::audit
