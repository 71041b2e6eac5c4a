// The workload sees where a reply is split. If only a real prefix of a value were held back, the
// workload could make the server end a piece with a guess, and so learn the value a byte at a time.
// So what is held depends only on the shape of the text.
#include "runtime-enforcer/confined/gateway/secrets/mask.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/confined/gateway/secrets/spellings.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxEntityBytes = 20;  // In UTF-16.
constexpr size_t kShapeBytes = 80;      // How far back ContinuesWord looks.

// Whether `text` ends in a whole line of wrapped base64 or hex. A line of 64 hex digits is a
// digest.
bool EndsInWrappedLine(llvm::StringRef text) {
  text = text.take_back(kShapeBytes);
  size_t width = 0;
  while (width < text.size() && AlphabetOf(text[text.size() - 1 - width]) == Alphabet::kToken)
    ++width;
  return width == 60 || width == 76 ||
         (width == 64 && !llvm::all_of(text.take_back(width), llvm::isHexDigit));
}

// Whether `text` ends in a word that is the hex of one printable character.
bool EndsInHexByte(llvm::StringRef text) {
  const size_t size = text.size();
  return size >= 2 && llvm::isHexDigit(text.back()) && text[size - 2] >= '2' &&
         text[size - 2] <= '7' && (size == 2 || !llvm::isAlnum(text[size - 3]));
}

// Whether a word could go on after the last byte of `text`.
bool ContinuesWord(llvm::StringRef text, Alphabet alphabet) {
  const char c = text.back();
  if (AlphabetOf(c) <= alphabet) return true;
  llvm::StringRef before = text.drop_back();
  switch (c) {
    case '\0':  // Half of a character of UTF-16.
      return !before.empty() && before.back() != '\0' && ContinuesWord(before, alphabet);
    case '\n':
      before.consume_back("\r");
      return EndsInWrappedLine(before);
    case '\r':
      return EndsInWrappedLine(before);
    case ';':
      return before.take_back(kMaxEntityBytes).contains('&');
    case ' ':
    case ':':
      return EndsInHexByte(before);
    default:
      return c == '#' || kEscapeStarts.find(c) != kEscapeStarts.npos;
  }
}

// Fills `masked` and returns true if `text` has a value.
bool MaskInto(const ValueFinder& values, std::string_view text, std::string& masked) {
  size_t covered = 0;
  for (auto match = values.Find(text); match; match = values.Find(text, match->begin + 1)) {
    if (covered == 0) masked = text;
    if (match->end > covered) match->Overwrite(masked);
    covered = std::max(covered, match->end);
  }
  return covered > 0;
}

}  // namespace

std::string_view Mask::Feed(std::string_view piece) {
  Append(piece);
  const size_t limit = std::min(text_.size() - released_, values_.reach());
  size_t held = 0;
  while (held < limit &&
         ContinuesWord(llvm::StringRef(text_).drop_back(held), values_.alphabet())) {
    ++held;
  }
  return ReleaseAllBut(held);
}

std::string_view Mask::FeedLast(std::string_view piece) {
  Append(piece);
  return ReleaseAllBut(0);
}

// Some released bytes stay, so that the rest of a value is masked even if its start has gone.
void Mask::Append(std::string_view piece) {
  const std::string_view gone = std::string_view(text_).substr(0, released_);
  const size_t kept = std::max(values_.OpenEnd(gone).size(), std::min(gone.size(), kShapeBytes));
  text_.erase(0, released_ - kept);
  released_ = kept;
  text_ += piece;
}

std::string_view Mask::ReleaseAllBut(size_t held) {
  const size_t from = std::exchange(released_, text_.size() - held);
  if (from == released_) return {};
  const std::string_view all = MaskInto(values_, text_, masked_) ? masked_ : text_;
  return all.substr(from, released_ - from);
}

std::string Masked(const ValueFinder& values, std::string_view text) {
  std::string masked;
  return MaskInto(values, text, masked) ? masked : std::string(text);
}

}  // namespace cordon::enforcer
