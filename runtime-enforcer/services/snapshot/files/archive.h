// Carries private folders between the host and a microVM's guest, which has them in its own memory.
//
// An archive is the files' contents, then a packed table with each folder's listing, and then the
// table's length. It leaves out the contents that its reader already has. The reader trusts
// nothing.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "runtime-enforcer/services/snapshot/files/tree.h"
#include "support/error.h"

namespace cordon::snapshot {

using Folders = std::map<std::string, Tree>;  // By their paths in the sandbox.

// `omitted` has digests of contents. `sink` gets the archive in parts of less than 512 KiB.
llvm::Error WriteArchive(const Folders& folders, const std::set<std::string>& omitted,
                         llvm::function_ref<llvm::Error(std::string_view)> sink);

// `known` has the contents that may have been left out. The result borrows `archive`.
llvm::Expected<Folders> ReadArchive(int archive, const std::map<std::string, Place>& known = {});

// Where each content is, by its digest.
std::map<std::string, Place> ContentsOf(const Folders& folders);

}  // namespace cordon::snapshot
