#pragma once

#include <string>

#include "runtime-enforcer/services/snapshot/files/tree.h"
#include "support/error.h"

namespace cordon::snapshot {

// What to do with a file whose content is not what its entry says, or that has vanished.
enum class IfChanged { kFail, kKeepWhatWasRead };

// Makes the tree's files in `folder`, in overlayfs's format. Only its folders may exist there
// already. `name` is the folder's path as the user knows it.
llvm::Error Write(const Tree& tree, int folder, const std::string& name,
                  IfChanged if_changed = IfChanged::kFail);

}  // namespace cordon::snapshot
