// Reads and hashes a file at a cost that follows its data, and not its size. A block of zeros
// counts as a hole, whatever the file system says, so a file and its copy have the same digest.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/services/snapshot/files/tree.h"
#include "support/error.h"
#include "support/sha256.h"
#include "support/unique_fd.h"

namespace cordon::snapshot {

inline constexpr size_t kBlockBytes = 4096;
inline constexpr size_t kMaxPieceBytes = 32 * kBlockBytes;

// Gets the stretches between the holes, in order.
using PieceSink = llvm::function_ref<llvm::Error(uint64_t offset, std::string_view bytes)>;

// The SHA-256 of the data, in hex. If there are holes, a colon and a digest of their places follow.
class ContentDigest {
 public:
  void Add(uint64_t offset, std::string_view bytes);
  std::string Finish(uint64_t size);
  uint64_t used() const { return used_; }

 private:
  void SkipTo(uint64_t offset);

  Sha256Stream data_;
  std::string holes_;
  uint64_t end_ = 0;
  uint64_t used_ = 0;
};

// In an archive, each piece follows one of these. An empty piece ends the file.
struct PieceHeader {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Opens `path` within `folder`. It follows no link, enters no mount and changes no time.
UniqueFd OpenWithin(int folder, const std::string& path, uint64_t flags);

// Reads no further than `size`. `name` is for the error, here and below.
llvm::Error ReadPieces(int file, uint64_t size, const std::string& name, PieceSink sink);

// Fails unless the content is what the entry says.
llvm::Error ReadContent(const Item& item, const std::string& name, PieceSink sink);

// Whether exactly `size` bytes could be read.
bool ReadAt(int file, uint64_t offset, void* bytes, size_t size);

}  // namespace cordon::snapshot
