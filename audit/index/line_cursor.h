// Reads the line that starts at a given byte of a file. It reads little for a lone line, and more
// at a time as the lines asked for follow one another.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::audit {

class LineCursor {
 public:
  // Does nothing if that file is open already.
  llvm::Error Open(const std::string& path);

  // Without its newline, and valid until the next call. Absent if no whole line starts there.
  llvm::Expected<std::optional<std::string_view>> At(uint64_t offset);

 private:
  std::string path_;
  UniqueFd file_;
  std::string buffer_;
  uint64_t start_ = 0;  // Where in the file the buffer's bytes are from.
  size_t filled_ = 0;
};

}  // namespace cordon::audit
