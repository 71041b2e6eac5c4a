#include "runtime-enforcer/levels/microvm/sparse_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

namespace cordon::enforcer {

llvm::Expected<SparseFile> SparseFile::Open(const std::string& path) {
  using Region = llvm::sys::fs::mapped_file_region;
  SparseFile opened;
  opened.file_.Reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!opened.file_ || ::fstat(opened.file_.get(), &opened.status_) != 0)
    return SysError("open", path);
  std::error_code error;
  opened.map_ = std::make_unique<Region>(opened.file_.get(), Region::readonly,
                                         opened.status_.st_size, 0, error);
  if (error) return SysError("map", path, error.value());
  return opened;
}

std::vector<std::string_view> SparseFile::Blocks() const {
  constexpr off_t kBlock = 4096;
  static constexpr std::array<char, kBlock> kZeros{};
  std::vector<std::string_view> blocks;
  for (off_t at = ::lseek(file_.get(), 0, SEEK_DATA); at >= 0 && at < std::ssize(bytes());
       at = ::lseek(file_.get(), at, SEEK_DATA)) {
    const off_t end =
        std::clamp<off_t>(::lseek(file_.get(), at, SEEK_HOLE), at + 1, bytes().size());
    for (at -= at % kBlock; at < end; at += kBlock) {
      const std::string_view block = bytes().substr(at, kBlock);
      if (block != std::string_view(kZeros.data(), block.size())) blocks.push_back(block);
    }
  }
  return blocks;
}

bool SparseFile::IsAt(const std::string& path) const {
  struct stat other;
  return ::stat(path.c_str(), &other) == 0 && other.st_dev == status_.st_dev &&
         other.st_ino == status_.st_ino;
}

}  // namespace cordon::enforcer
