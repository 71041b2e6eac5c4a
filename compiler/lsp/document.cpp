#include "compiler/lsp/document.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/syntax/source_text.h"
#include "support/text.h"

namespace cordon::lsp {
namespace {

// The UTF-16 length of the character that starts with `byte`. 0 for a continuation byte.
size_t Utf16Units(unsigned char byte) {
  if ((byte & 0xc0) == 0x80) return 0;
  return byte >= 0xf0 ? 2 : 1;
}

}  // namespace

Document::Document(std::string path, std::string_view bytes)
    : path_(std::move(path)), text_(NormalizeText(bytes)), line_starts_{0} {
  for (size_t at = 0; at < text_.size(); ++at) {
    if (text_[at] == '\n') line_starts_.push_back(at + 1);
  }
}

std::string_view Document::Line(size_t index) const {
  const std::string_view rest = std::string_view(text_).substr(
      index < line_starts_.size() ? line_starts_[index] : text_.size());
  return rest.substr(0, rest.find('\n'));
}

size_t Document::OffsetOf(Position position) const {
  const std::string_view line = Line(position.line);
  size_t at = 0;
  for (size_t units = 0; at < line.size(); ++at) {
    units += Utf16Units(line[at]);
    if (units > position.character) break;
  }
  return line.data() - text_.data() + at;
}

size_t Document::OffsetOf(uint32_t line, uint32_t column) const {
  const std::string_view text = Line(line - 1);
  return text.data() - text_.data() + std::min<size_t>(column - 1, text.size());
}

Position Document::PositionOf(size_t offset) const {
  offset = std::min(offset, text_.size());
  Position position{.line = static_cast<size_t>(std::ranges::upper_bound(line_starts_, offset) -
                                                line_starts_.begin() - 1)};
  for (size_t at = line_starts_[position.line]; at < offset; ++at) {
    position.character += Utf16Units(text_[at]);
  }
  return position;
}

Range Document::RangeOf(size_t offset, size_t length) const {
  return {PositionOf(offset), PositionOf(offset + length)};
}

Range Document::RangeOf(std::string_view part) const {
  return RangeOf(part.data() - text_.data(), part.size());
}

std::string PathOfUri(std::string_view uri) {
  llvm::StringRef rest = uri;
  if (!rest.consume_front("file:")) return "";
  if (!rest.consume_front("//localhost")) rest.consume_front("//");
  if (!StartsWith(rest, "/")) return "";
  std::string path;
  for (size_t at = 0; at < rest.size(); ++at) {
    uint8_t byte = rest[at];
    if (byte == '%' && at + 2 < rest.size() && !rest.substr(at + 1, 2).getAsInteger(16, byte)) {
      at += 2;
    }
    path += static_cast<char>(byte);
  }
  return path;
}

std::string UriOfPath(std::string_view path) {
  std::string uri = "file://";
  for (const char c : path) {
    const bool plain = llvm::isAlnum(c) || llvm::StringRef("/-._~").contains(c);
    uri += plain ? std::string(1, c) : "%" + llvm::toHex(llvm::StringRef(&c, 1));
  }
  return uri;
}

}  // namespace cordon::lsp
