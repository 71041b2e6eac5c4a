// The search reads a window backwards until it meets a pair of bytes that no match has near its
// start, and then jumps past that pair. So in most data it reads two bytes in every thirty.
#include "runtime-enforcer/confined/gateway/secrets/value_finder.h"

#include <algorithm>
#include <bit>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Base64.h>
#include <llvm/Support/ConvertUTF.h>

#include "runtime-enforcer/confined/gateway/secrets/spellings.h"

namespace cordon::enforcer {
namespace {

using FormKind = ValueFinder::Form::Kind;
using Places = llvm::SmallVector<size_t, 4>;

constexpr uint8_t kPairInside = 1;
constexpr uint8_t kPairStarts = 2;
constexpr size_t kMaxSpelledBytes = 12;  // For one byte of a value, as in "\u0026#x2f;".
constexpr size_t kMaxGaps = 2;           // CR and LF.

size_t PairIndex(char first, char second) {
  return static_cast<uint8_t>(first) | static_cast<uint8_t>(second) << 8;
}

// What may stand for `c`: the URL alphabet of base64, upper-case hex, and a form's space.
char Alternative(FormKind kind, char c) {
  if (kind == FormKind::kHex) return llvm::toUpper(c);
  if (kind == FormKind::kBase64) return c == '+' ? '-' : c == '/' ? '_' : c;
  return c == ' ' ? '+' : c;
}

// What may come between two characters.
std::string_view GapsOf(FormKind kind) {
  return kind == FormKind::kHex ? "\r\n :" : kind == FormKind::kBase64 ? "\r\n" : "";
}

// The characters of the value's base64 that do not depend on its neighbours, when `offset` bytes of
// a group of three come before it.
std::string Base64Core(std::string_view value, size_t offset) {
  const std::string bytes = std::string(offset, '\0') + std::string(value);
  const size_t first = (offset * 8 + 5) / 6;
  return llvm::encodeBase64(llvm::arrayRefFromStringRef(bytes))
      .substr(first, bytes.size() * 8 / 6 - first);
}

// The forms of a value that is not ASCII, in which a character is not written byte by byte.
std::vector<std::string> WideForms(std::string_view value) {
  llvm::SmallVector<llvm::UTF16> units;
  if (llvm::isASCII(value) || !llvm::convertUTF8ToUTF16String(value, units)) return {};
  std::vector<std::string> forms(6);
  for (const llvm::UTF16 unit : units) {
    const std::string big = {static_cast<char>(unit >> 8), static_cast<char>(unit)};
    const bool ascii = unit < 0x80;
    forms[0] += big;
    forms[1] += {big[1], big[0]};
    forms[2] += ascii ? big.substr(1) : "\\u" + llvm::toHex(big, /*LowerCase=*/true);
    forms[3] += ascii ? big.substr(1) : "\\u" + llvm::toHex(big);
    forms[4] += ascii ? big.substr(1) : "&#" + std::to_string(unit) + ";";
    forms[5] += unit < 0x100 ? big.substr(1) : "?";  // Latin-1.
  }
  // A match passes over the zero bytes of UTF-16.
  for (std::string& form : forms) std::erase(form, '\0');
  return forms;
}

// Where `word` ends if it is at `at`, in UTF-8 or UTF-16.
std::optional<size_t> EndOfWord(std::string_view text, size_t at, std::string_view word) {
  for (const char c : word) {
    if (at < text.size() && text[at] == '\0') ++at;
    if (at >= text.size() || text[at] != c) return std::nullopt;
    ++at;
  }
  return at;
}

// Adds each place where `c` ends, if it is at `at` in some spelling.
void StepOver(std::string_view text, size_t at, char c, Places& ends) {
  const auto add = [&](std::string_view word) {
    const std::optional<size_t> end = EndOfWord(text, at, word);
    if (end && !llvm::is_contained(ends, *end)) ends.push_back(*end);
  };
  const size_t first = at + (at < text.size() && text[at] == '\0' ? 1 : 0);
  if (first >= text.size()) return;
  if (text[first] == c) add({&c, 1});
  if (kEscapeStarts.find(text[first]) == kEscapeStarts.npos) return;
  for (const std::string& escape : EscapesOf(c)) {
    if (escape[0] == text[first]) add(escape);
  }
}

// A backslash may be itself or begin an escape, so this follows every reading at once.
std::optional<size_t> EndOfForm(std::string_view text, size_t begin,
                                const ValueFinder::Form& form) {
  Places places = {begin};
  Places next;
  for (size_t index = 0; index < form.text.size(); ++index) {
    for (size_t gaps = 0, done = 0; index > 0 && gaps < kMaxGaps; ++gaps) {
      for (const size_t count = places.size(); done < count; ++done) {
        for (const char gap : GapsOf(form.kind)) StepOver(text, places[done], gap, places);
      }
    }
    const char c = form.text[index];
    const char other = Alternative(form.kind, c);
    for (const size_t at : places) {
      StepOver(text, at, c, next);
      if (other != c) StepOver(text, at, other, next);
    }
    if (next.empty()) return std::nullopt;
    places.swap(next);
    next.clear();
  }
  return *std::ranges::max_element(places);
}

// Every spelling of any of `characters`.
std::vector<std::string_view> SpellingsOf(const std::string& characters) {
  std::vector<std::string_view> spellings;
  for (const char& c : characters) {
    spellings.emplace_back(&c, 1);
    spellings.insert(spellings.end(), EscapesOf(c).begin(), EscapesOf(c).end());
  }
  return spellings;
}

// The bytes with which some spelling begins, and those with which one ends.
struct Edges {
  std::string firsts;
  std::string lasts;

  explicit Edges(const std::vector<std::string_view>& spellings) {
    for (const std::string_view spelling : spellings) {
      if (firsts.find(spelling.front()) == firsts.npos) firsts += spelling.front();
      if (lasts.find(spelling.back()) == lasts.npos) lasts += spelling.back();
    }
  }
};

}  // namespace

Alphabet AlphabetOf(char c) {
  if (llvm::isAlnum(c) || llvm::StringRef("-._~+/=").contains(c)) return Alphabet::kToken;
  if (llvm::StringRef("!#$%&*:?@^|").contains(c)) return Alphabet::kPassword;
  return static_cast<uint8_t>(c) >= ' ' && c != 0x7f ? Alphabet::kText : Alphabet::kBytes;
}

void ValueFinder::Match::Overwrite(std::span<char> text) const {
  const bool wraps = form->kind != FormKind::kPlain;
  size_t written = 0;
  for (size_t at = begin; at < end; ++at) {
    const char c = text[at];
    if (wraps && c == '\\' && at + 1 < end && (text[at + 1] == 'n' || text[at + 1] == 'r')) {
      ++at;
    } else if (c != '\0' && GapsOf(form->kind).find(c) == std::string_view::npos) {
      text[at] = form->filler[written++ % form->filler.size()];
    }
  }
}

bool ValueFinder::Add(std::string_view value, size_t tag) {
  if (value.size() < kMinBytes) return false;
  for (const char c : value) alphabet_ = std::max(alphabet_, AlphabetOf(c));
  reach_ = std::max(reach_, std::bit_ceil(value.size() * kMaxSpelledBytes));
  AddForm({FormKind::kPlain, std::string(value), "*", tag});
  for (std::string& text : WideForms(value)) AddForm({FormKind::kPlain, std::move(text), "*", tag});
  AddForm({FormKind::kHex, llvm::toHex(llvm::StringRef(value), /*LowerCase=*/true), "2a", tag});
  constexpr std::array<std::string_view, 3> kFillers = {"Kioq", "oqKi", "qKio"};
  for (size_t offset = 0; offset < 3; ++offset)
    AddForm({FormKind::kBase64, Base64Core(value, offset), kFillers.at(offset), tag});
  return true;
}

void ValueFinder::AddBase64Of(std::string_view value, size_t tag) {
  if (value.size() < kMinBytes) return;
  for (size_t offset = 0; offset < 3; ++offset) Add(Base64Core(value, offset), tag);
}

void ValueFinder::Remove(size_t tag) {
  std::erase_if(forms_, [&](const Form& form) { return form.tag == tag; });
}

void ValueFinder::AddForm(Form form) {
  const auto same = [&](const Form& known) {
    return known.tag == form.tag && known.text == form.text;
  };
  if (form.text.size() < kMinBytes / 2 || std::ranges::any_of(forms_, same)) return;
  window_ = std::min(window_, form.text.size());
  pairs_.resize(1 << 16);
  MarkPairs(form);
  std::bitset<256> seen;
  for (const char c : form.text + std::string(GapsOf(form.kind))) {
    if (seen.test(static_cast<uint8_t>(c))) continue;
    seen.set(static_cast<uint8_t>(c));
    const std::string characters = {c, Alternative(form.kind, c)};
    for (const std::string_view spelling : SpellingsOf(characters)) {
      for (const char byte : spelling) bytes_.set(static_cast<uint8_t>(byte));
    }
  }
  bytes_.set(0);
  forms_.push_back(std::move(form));
}

void ValueFinder::MarkPairs(const Form& form) {
  const auto join = [&](std::string_view before, std::string_view after, uint8_t flags) {
    for (const char first : before) {
      for (const char second : after) pairs_[PairIndex(first, second)] |= flags;
    }
  };
  const std::string zero(1, '\0');
  const auto mark = [&](const std::string& characters, uint8_t first_flags) {
    const std::vector<std::string_view> spellings = SpellingsOf(characters);
    for (const std::string_view spelling : spellings) {
      for (size_t at = 0; at < spelling.size(); ++at) {
        const uint8_t flags = at == 0 ? first_flags : kPairInside;
        join(spelling.substr(at, 1), spelling.substr(at + 1, 1), flags);
        join(spelling.substr(at, 1), zero, flags);
        join(zero, spelling.substr(at, 1), kPairInside);
      }
    }
    return Edges(spellings);
  };
  const Edges gap = mark(std::string(GapsOf(form.kind)), kPairInside);
  join(gap.lasts, gap.firsts, kPairInside);
  std::string lasts;
  std::string starts;  // The first character, if it is not escaped.
  for (size_t index = 0; index < window_; ++index) {
    const std::string characters = {form.text[index], Alternative(form.kind, form.text[index])};
    const Edges edges = mark(characters, index == 0 ? kPairInside | kPairStarts : kPairInside);
    if (index == 1) join(starts, edges.firsts + gap.firsts, kPairStarts);
    join(lasts, edges.firsts + gap.firsts, kPairInside);
    join(gap.lasts, edges.firsts, kPairInside);
    lasts = edges.lasts;
    starts = characters;
  }
}

std::optional<ValueFinder::Match> ValueFinder::MatchAt(std::string_view text, size_t begin) const {
  std::optional<Match> longest;
  // Letters and digits can only stand for themselves, which rules most forms out at once.
  const llvm::StringRef word =
      llvm::StringRef(text).substr(begin, kMinBytes).take_while(llvm::isAlnum);
  for (const Form& form : forms_) {
    const size_t size = std::min(word.size(), form.text.size());
    size_t same = 0;
    while (same < size && (word[same] | 0x20) == (form.text[same] | 0x20)) ++same;
    if (same < size) continue;
    const std::optional<size_t> end = EndOfForm(text, begin, form);
    if (end && (!longest || *end > longest->end)) longest = {begin, *end, &form};
  }
  return longest;
}

std::optional<ValueFinder::Match> ValueFinder::Find(std::string_view text, size_t from) const {
  if (forms_.empty()) return std::nullopt;
  const char* const bytes = text.data();
  const uint8_t* const pairs = pairs_.data();
  size_t checked = from;  // Each pair from `begin` up to here can be in a match.
  for (size_t begin = from; begin + window_ <= text.size();) {
    const size_t last = begin + window_ - 1;
    const size_t known = std::max(begin, checked);
    size_t at = last;
    while (at > known && pairs[PairIndex(bytes[at - 1], bytes[at])] != 0) --at;
    checked = last;
    if (at > known) {
      begin = at;
      continue;
    }
    if ((pairs[PairIndex(bytes[begin], bytes[begin + 1])] & kPairStarts) != 0) {
      if (const std::optional<Match> match = MatchAt(text, begin)) return match;
    }
    ++begin;
  }
  return std::nullopt;
}

std::string_view ValueFinder::OpenEnd(std::string_view text) const {
  const size_t limit = text.size() - std::min(text.size(), reach_);
  size_t at = text.size();
  while (at > limit && bytes_.test(static_cast<uint8_t>(text[at - 1]))) --at;
  return text.substr(at);
}

}  // namespace cordon::enforcer
