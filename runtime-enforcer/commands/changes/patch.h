// Shows a change as a patch in git's format.
#pragma once

#include <string>

#include "runtime-enforcer/commands/changes/reviewed.h"

namespace cordon::overlay {

// As git writes it, such as "100644". Empty for anything but a file or a link.
std::string GitMode(const FileState& state);

// From the host's file as it is now to the wanted one, under the path `name`. Empty for a folder.
llvm::Expected<std::string> Patch(const ChangeSet& set, const Reviewed& item,
                                  const std::string& name);

}  // namespace cordon::overlay
