// Shows a change as a patch in git's format. The hunks come from the system's diff(1).
#pragma once

#include <string>

#include "runtime-enforcer/services/overlay/review.h"

namespace cordon::overlay {

// From the host's file as it is now to the run's, under the path `name`. Empty for a folder.
llvm::Expected<std::string> Patch(const ChangeSet& set, const Reviewed& item,
                                  const std::string& name);

}  // namespace cordon::overlay
