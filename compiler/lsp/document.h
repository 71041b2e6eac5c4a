// A file as the editor has it, with conversion between positions and byte offsets.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace cordon::lsp {

// As the protocol counts: from 0, and characters in UTF-16 code units.
struct Position {
  size_t line = 0;
  size_t character = 0;
};

struct Range {
  Position start;
  Position end;
};

class Document {
 public:
  Document(std::string path, std::string_view bytes);

  const std::string& path() const { return path_; }
  const std::string& text() const { return text_; }  // Normalised.

  // A position past the end of its line, or of the text, is clamped to that end.
  size_t OffsetOf(Position position) const;
  size_t OffsetOf(uint32_t line, uint32_t column) const;  // As diagnostics count.
  Range RangeOf(size_t offset, size_t length) const;
  Range RangeOf(std::string_view part) const;  // `part` points into text().

 private:
  Position PositionOf(size_t offset) const;
  std::string_view Line(size_t index) const;

  std::string path_;
  std::string text_;
  std::vector<size_t> line_starts_;
};

// Returns the editor's text of an open file, and otherwise reads the disk.
using FileReader = std::function<llvm::Expected<std::string>(const std::string& path)>;

// Empty unless `uri` names a local file.
std::string PathOfUri(std::string_view uri);
std::string UriOfPath(std::string_view path);

}  // namespace cordon::lsp
