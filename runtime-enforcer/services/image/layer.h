// Unpacks an image's layers into one folder. libarchive only reads them: each path is resolved by
// the kernel as if the folder were the root, so no `..` or link in a layer reaches outside it.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "support/error.h"
#include "support/unique_fd.h"

struct archive;
struct archive_entry;

namespace cordon::image {

// All files become the caller's. Devices, pipes, set-id bits and extended attributes are left out.
class LayerExtractor {
 public:
  explicit LayerExtractor(UniqueFd root) : root_(std::move(root)) {}

  llvm::Error AddLayer(int tar);

 private:
  llvm::Error AddEntry(archive* reader, archive_entry* entry);
  llvm::Expected<UniqueFd> MakeFolders(const std::string& path);
  llvm::Error RemoveLower(const std::string& path);
  llvm::Error RemoveLowerWithin(const std::string& folder);
  llvm::Error WriteFile(archive* reader, archive_entry* entry, int parent, const std::string& path);
  llvm::Error Link(const std::string& existing, int parent, const std::string& path);
  UniqueFd OpenFolder(const std::string& path) const;

  UniqueFd root_;
  // The paths that this layer added, which its own whiteouts do not remove.
  std::set<std::string> added_;
  uint64_t entries_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace cordon::image
