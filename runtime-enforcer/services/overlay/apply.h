// Puts reviewed changes on the host, all or none. New files are first copied into a staging folder
// in the overlay's own tree and checked against their digests. Then each path changes by one
// rename, which moves what was there into the staging folder, from where a failure brings it back.
#pragma once

#include <vector>

#include "runtime-enforcer/services/overlay/review.h"

namespace cordon::overlay {

// Leaves out the items that are done or refused.
llvm::Error Apply(const ChangeSet& set, const std::vector<Reviewed>& items);

}  // namespace cordon::overlay
