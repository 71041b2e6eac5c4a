// The porter's file server asks the monitor before it opens or changes anything for a guest. The
// paths are its own and pass no link, so at this level a cover holds by name with no race.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime-enforcer/os/channel.h"

namespace cordon::enforcer::vm {

enum class NameCall : uint8_t {
  kRead,
  kWrite,
  kWriteOrCreate,
  kCreate,
  kAlter,
  kMakeFolder,
  kMakeSymlink,
  kRemove,
  kRemoveFolder,
  kLink,
  kRename,
};

struct NameQuestion {
  NameCall call = NameCall::kRead;
  std::string path;
  std::string new_path;  // For kLink and kRename.
  uint32_t rename_flags = 0;
  // In a detached sandbox, the call that caused it. The guest sends that in place of FUSE's pid.
  uint32_t cause = 0;
};

struct NameAnswer {
  std::optional<int32_t> result;  // The call's errno, or 0. If absent, the server makes the call.
  // For a hidden name, the one file that may be read under it. The server asks again at each read.
  std::optional<uint64_t> only_inode;
};

inline constexpr size_t kMaxNameMessageBytes = 16 << 10;

// Its paths are absolute and normalised.
bool VetNames(NameQuestion& question);

using NameAsker = Channel<NameAnswer, NameQuestion>;
using NameAnswerer = Channel<NameQuestion, NameAnswer, VetNames>;

}  // namespace cordon::enforcer::vm
