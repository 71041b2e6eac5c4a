// The file operations that go to the sandbox as they are. Each `path` is inside the sandbox, and a
// relative one starts at the policy's working folder.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace cordon::enforcer::files {

inline constexpr uint64_t kMaxHeldBytes = 64 << 20;  // Of a file that is edited, or of a listing.
inline constexpr uint64_t kUnlimited = UINT64_MAX;

struct Read {
  std::string path;
  uint64_t offset = 0;
  uint64_t limit = kUnlimited;
  bool counts_lines = false;  // `offset` and `limit` count lines instead of bytes.
  uint64_t max_bytes = kMaxHeldBytes;
  bool truncates = false;  // At `max_bytes` the content is cut. Otherwise more than that is EFBIG.
};

// Follows a symbolic link. Readers see the old content or the new, wherever a rename can do that.
struct Write {
  std::string path;
  std::string content;
  bool has_more = false;  // More content follows, through FileCall::Write and CloseInput.
  std::optional<uint16_t>
      mode;  // Otherwise a file keeps its mode, and the umask gives a new one's.
  bool appends = false;
  bool makes_parents = true;
};

struct List {
  std::string path;
};

struct Stat {
  std::string path;
  bool follows_link = false;
};

// Like `mkdir -p`.
struct MakeFolder {
  std::string path;
};

struct Remove {
  std::string path;
  bool recursive = false;
};

struct Rename {
  std::string path;
  std::string to;
};

}  // namespace cordon::enforcer::files
