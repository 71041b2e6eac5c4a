// Replaces text in a file's content. It works on bytes, so a byte order mark and whatever is not
// UTF-8 stay as they are.
#pragma once

#include <cstdint>
#include <string>

#include "runtime-enforcer/commands/files/operations.h"

namespace cordon::enforcer::files {

struct Edited {
  uint64_t matches = 0;
  int error = 0;
  std::string reason;  // For `error`.
  std::string content;
};

// A line feed in the edit's texts also stands for CRLF where the content has that, unless
// `old_text` holds a carriage return itself.
Edited ApplyEdit(const std::string& content, const Edit& edit);

}  // namespace cordon::enforcer::files
