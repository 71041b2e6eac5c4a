// The enforcer's names for what is in support/folders.h. New code includes that file.
#pragma once

#include "support/folders.h"

namespace cordon::enforcer {

using cordon::ChildOf;
using cordon::ErrnoOf;
using cordon::FolderEntry;
using cordon::LeafOf;
using cordon::ListFolder;
using cordon::OpenStrictly;
using cordon::ParentOf;
using cordon::RemoveTree;

}  // namespace cordon::enforcer
