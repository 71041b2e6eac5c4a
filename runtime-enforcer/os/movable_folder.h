// Overlayfs answers EXDEV to the rename of a folder that a lower layer has, because recording where
// the folder came from takes the host's root. A folder that only the upper layer has can be
// renamed.
#pragma once

#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace cordon::enforcer {

// Replaces such a folder with a new one that has the same content, mode and times. A process that
// has the old folder open, or as its current folder, keeps that one, which is now empty.
//
// The caller must be in the sandbox's mount namespace, because only there does the kernel refuse to
// move a cover. A hidden file that the host has just made has no cover yet, so `is_hidden` is asked
// about each path within the folder. If one is hidden, or a step fails, the content is put back.
using HiddenTest = llvm::function_ref<bool(const std::string& within)>;
void MakeMovable(int parent, const std::string& name, HiddenTest is_hidden);

}  // namespace cordon::enforcer
