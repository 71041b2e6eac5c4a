// Finds where a policy exceeds one of its ceilings.
#pragma once

#include <string>

#include "compiler/analysis/compare.h"
#include "support/error.h"

namespace cordon {

// One sentence with an example that the policy grants, and what the ceiling says of it.
std::string DescribeExcess(const Difference& excess);

// Checks the sources that are really being mounted against the ceilings. Loading the policy has
// already checked its paths once, with symbolic links resolved.
llvm::Error CheckCeilingsAtLaunch(const Policy& policy, const Places& places,
                                  const FileView::Resolver& mounted);

}  // namespace cordon
