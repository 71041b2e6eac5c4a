// Where a policy goes beyond one of its ceilings.
#pragma once

#include <string>

#include "compiler/analysis/compare.h"
#include "support/error.h"

namespace cordon {

// One sentence with an example that the policy grants, and what the ceiling says of it.
std::string DescribeExcess(const Difference& excess);

// Loading a policy to run it has compared its paths with its ceilings' once, links resolved. This
// does so again for the sources that are really being mounted.
llvm::Error CheckCeilingsAtLaunch(const Policy& policy, const Places& places,
                                  const FileView::Resolver& mounted);

}  // namespace cordon
