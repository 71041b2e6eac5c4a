// The file operations of a detached sandbox, and their result. Those that need no work on the host
// are in file_requests.h.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "runtime-enforcer/protocols/files/file_requests.h"
#include "runtime-enforcer/protocols/files/file_status.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer::files {

// Replaces text that occurs once, or each occurrence. Every other byte stays as it is.
struct Edit {
  std::string path;
  std::string old_text;
  std::string new_text;
  bool all = false;
};

// docs/guides/copying.md says where a copy goes and what it keeps.
struct Copy {
  enum class Direction { kIn, kOut };

  Direction direction = Direction::kIn;
  std::string host_path;
  std::string path;
  // `host_path` is a tar file, or "-" for this process's standard stream, which may block the loop.
  bool is_archive = false;
  bool follows_link = false;  // If the source itself is a symbolic link.
  // The destination is the copy itself, even if it is a folder that exists, and gets its parents.
  bool is_exact = false;
  uint64_t max_bytes = kUnlimited;  // Of all files together.
};

using Operation = std::variant<Read, Write, Edit, List, Stat, MakeFolder, Remove, Rename, Copy>;

struct Result {
  // An errno, or 0. An edit whose text is absent or occurs too often has EINVAL, an operation that
  // was killed has ECANCELED or ETIMEDOUT, and a sandbox that breaks the protocol gives EPROTO.
  int error = 0;
  std::string
      message;  // For `error`: "cannot read '/a': No such file or directory". Safe to print.

  std::string content;              // Read, unless the listener takes it.
  bool has_more = false;            // Read: the file goes on after the content.
  FileStatus status;                // Stat and Read.
  std::vector<FileStatus> entries;  // List, sorted by name. Links are not followed.
  std::string place;                // Read, Write and Edit: the path without links, if known.
  uint64_t matches = 0;             // Edit: how often the text occurs.
  uint64_t files = 0;               // How many regular files went in or out,
  uint64_t bytes = 0;               // and how much they held.
  // A copy or a removal goes on after a failure. These are the first hundred after `message`.
  std::vector<std::string> other_failures;
  std::vector<std::string> notes;  // What a copy left out, such as a socket. Safe to print.

  RunReport report;  // The call's number and its denials.
};

}  // namespace cordon::enforcer::files
