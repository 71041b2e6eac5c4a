#include "support/text.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

namespace cordon {
namespace {

// The length of the character that `bytes` starts with, or 0 if it must be escaped.
size_t PrintableLength(std::string_view bytes) {
  const auto* const begin = reinterpret_cast<const llvm::UTF8*>(bytes.data());
  const llvm::UTF8* cursor = begin;
  llvm::UTF32 code = 0;
  if (llvm::convertUTF8Sequence(&cursor, begin + bytes.size(), &code, llvm::strictConversion) !=
      llvm::conversionOK) {
    return 0;
  }
  const bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
  const bool reorders = code == 0x61c || code == 0x200e || code == 0x200f ||
                        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return control || reorders || code == '\\' ? 0 : cursor - begin;
}

// Edits from `word` to `candidate`, in any letter case. Swapping two neighbours counts as one.
unsigned Distance(llvm::StringRef word, llvm::StringRef candidate, unsigned limit) {
  const std::string from = word.lower();
  const std::string to = candidate.lower();
  if (from.size() == to.size()) {
    std::string swapped = from;
    const size_t at = std::ranges::mismatch(from, to).in1 - from.begin();
    if (at + 1 < from.size()) std::swap(swapped[at], swapped[at + 1]);
    if (from != to && swapped == to) return 1;
  }
  return llvm::StringRef(from).edit_distance(to, /*AllowReplacements=*/true, limit);
}

}  // namespace

std::string Printable(std::string_view bytes) {
  const auto is_plain = [](char c) { return llvm::isPrint(c) && c != '\\'; };
  std::string text(bytes.begin(), std::ranges::find_if_not(bytes, is_plain));
  bytes.remove_prefix(text.size());
  while (!bytes.empty()) {
    const size_t length = PrintableLength(bytes);
    const auto first = static_cast<unsigned char>(bytes.front());
    if (length > 0) {
      text += bytes.substr(0, length);
    } else if (first == '\\') {
      text += "\\\\";
    } else if (first == '\n') {
      text += "\\n";
    } else if (first == '\t') {
      text += "\\t";
    } else {
      text += {'\\', 'x', llvm::hexdigit(first >> 4, true), llvm::hexdigit(first & 0xf, true)};
    }
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
}

std::string Pasteable(std::string_view bytes) {
  std::string text;
  for (const llvm::StringRef part : llvm::split(llvm::StringRef(bytes.data(), bytes.size()), '\\'))
    text += Printable({part.data(), part.size()}) + '\\';
  text.pop_back();
  return text;
}

std::string Quoted(std::string_view bytes) { return '\'' + Printable(bytes) + '\''; }

bool IsUtf8(std::string_view bytes) {
  const auto* cursor = reinterpret_cast<const llvm::UTF8*>(bytes.data());
  return llvm::isLegalUTF8String(&cursor, cursor + bytes.size());
}

std::optional<std::string_view> Nearest(std::string_view word,
                                        std::span<const std::string_view> candidates) {
  const unsigned limit = std::clamp<size_t>((word.size() + 1) / 3, 1, 3);
  std::optional<std::string_view> nearest;
  unsigned least = limit + 1;
  for (const std::string_view candidate : candidates) {
    if (word.size() > candidate.size() + limit || candidate.size() > word.size() + limit) continue;
    const unsigned distance = Distance(word, candidate, limit);
    if (distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace cordon
