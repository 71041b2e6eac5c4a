// A mapped file that is mostly holes, such as a guest's memory.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/Support/FileSystem.h>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class SparseFile {
 public:
  static llvm::Expected<SparseFile> Open(const std::string& path);

  std::string_view bytes() const { return {map_->const_data(), map_->size()}; }

  // Each 4 KiB of the file that is not all zeros, in order. So the result does not depend on where
  // the file system keeps holes.
  std::vector<std::string_view> Blocks() const;
  uint64_t OffsetOf(std::string_view block) const { return block.data() - bytes().data(); }

  bool IsAt(const std::string& path) const;

 private:
  UniqueFd file_;
  struct stat status_{};
  std::unique_ptr<llvm::sys::fs::mapped_file_region> map_;
};

}  // namespace cordon::enforcer
