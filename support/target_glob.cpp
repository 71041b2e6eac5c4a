#include "support/target_glob.h"

#include <algorithm>
#include <bitset>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon {
namespace {

constexpr size_t kMaxGlobBytes = 4096;

std::string BytesOf(const std::bitset<256>& set) {
  std::string bytes;
  for (size_t byte = 0; byte < set.size(); ++byte) {
    if (set[byte]) bytes += static_cast<char>(byte);
  }
  return bytes;
}

// Takes one byte, which a backslash may quote.
llvm::Expected<unsigned char> TakeByte(llvm::StringRef& rest) {
  if (rest.consume_front("\\") && rest.empty()) return MakeError("it ends in a backslash");
  if (rest.empty()) return MakeError("a '[' is not closed; write \\[ for the character itself");
  const unsigned char byte = rest.front();
  rest = rest.drop_front();
  return byte;
}

// Takes what follows a `[`, up to its `]`.
llvm::Expected<std::string> TakeClass(llvm::StringRef& rest) {
  const bool negated = rest.consume_front("!") || rest.consume_front("^");
  std::bitset<256> set;
  do {
    if (StartsWith(rest, "[:")) return MakeError("named classes are not supported; write a range");
    CORDON_ASSIGN(const unsigned char first, TakeByte(rest));
    unsigned char last = first;
    if (!StartsWith(rest, "-]") && rest.consume_front("-")) {
      CORDON_ASSIGN(last, TakeByte(rest));
    }
    if (last < first) return MakeError("a range runs backwards");
    for (size_t byte = first; byte <= last; ++byte) set.set(byte);
  } while (!rest.consume_front("]"));
  return BytesOf(negated ? ~set : set);
}

// As in [::1]:443, whose brackets are not a class.
bool StartsWithAddress(llvm::StringRef text) {
  const llvm::StringRef inside = text.drop_front().split(']').first;
  return StartsWith(text, "[") && inside.count(':') >= 2 &&
         inside.find_first_not_of("0123456789abcdef:.*?") == llvm::StringRef::npos;
}

}  // namespace

llvm::Expected<Glob> Glob::Parse(std::string_view text) {
  llvm::Expected<Glob> glob = ParseParts(text);
  if (glob || text.size() > kMaxGlobBytes) return glob;
  return MakeError(Quoted(text) + " is not a glob: " + llvm::toString(glob.takeError()));
}

std::string Glob::Problem(std::string_view text) {
  return llvm::toString(ParseParts(text).takeError());
}

llvm::Expected<Glob> Glob::ParseParts(std::string_view text) {
  if (text.size() > kMaxGlobBytes) {
    return MakeError("a glob may have at most " + std::to_string(kMaxGlobBytes) + " bytes");
  }
  Glob glob;
  glob.text_ = text;
  llvm::StringRef rest = text;
  if (StartsWithAddress(rest) && rest.consume_front("[")) glob.parts_.push_back({.bytes = "["});
  const auto take_part = [&rest, &glob]() -> llvm::Expected<Part> {
    const bool after_slash = !glob.parts_.empty() && glob.parts_.back().bytes == "/";
    if (after_slash && rest.consume_front("**/")) return Part{Part::Kind::kFolders};
    if (rest.consume_front("*")) return Part{Part::Kind::kAnything};
    if (rest.consume_front("?")) return Part{.bytes = BytesOf(~std::bitset<256>())};
    if (rest.consume_front("[")) {
      CORDON_ASSIGN(std::string bytes, TakeClass(rest));
      return Part{.bytes = std::move(bytes)};
    }
    CORDON_ASSIGN(const unsigned char byte, TakeByte(rest));
    return Part{.bytes = std::string(1, static_cast<char>(byte))};
  };
  while (!rest.empty()) {
    CORDON_ASSIGN(glob.parts_.emplace_back(), take_part());
  }
  for (const Part& part : glob.parts_) {
    if (part.bytes.size() != 1) break;
    glob.prefix_ += part.bytes;
  }
  glob.is_literal_ = glob.prefix_ == text;
  glob.prefix_.erase(std::ranges::mismatch(glob.prefix_, text).in1, glob.prefix_.end());
  return glob;
}

// Follows every way of matching at once, so no glob takes exponential time.
bool Glob::Matches(std::string_view target) const {
  // A target that was copied from an answer may look like a pattern, as /app/[id].js does.
  if (target == text_) return true;
  if (!target.starts_with(prefix_)) return false;
  // Most targets differ in their last bytes, which is cheap to see.
  auto byte = target.rbegin();
  for (auto part = parts_.rbegin(); part != parts_.rend() && part->kind == Part::Kind::kByte;
       ++part) {
    if (byte == target.rend() || part->bytes.find(*byte) == std::string::npos) return false;
    ++byte;
  }
  std::vector<size_t> ends = {prefix_.size()};  // Where the parts so far can end, in order.
  std::vector<size_t> next;
  for (size_t i = prefix_.size(); i < parts_.size() && !ends.empty(); ++i) {
    const Part& part = parts_[i];
    next.clear();
    if (part.kind == Part::Kind::kByte) {
      for (const size_t end : ends) {
        if (end < target.size() && part.bytes.find(target[end]) != std::string::npos) {
          next.push_back(end + 1);
        }
      }
    } else {
      for (size_t end = ends.front(); end <= target.size(); ++end) {
        if (part.kind == Part::Kind::kAnything || target[end - 1] == '/') next.push_back(end);
      }
    }
    ends.swap(next);
  }
  return !ends.empty() && ends.back() == target.size();
}

std::string Glob::HexRegex() const {
  std::string regex;
  for (const Part& part : parts_) {
    std::vector<std::string> choices;
    for (const char byte : part.bytes) choices.push_back(llvm::toHex(llvm::StringRef(&byte, 1)));
    if (part.kind == Part::Kind::kAnything) {
      regex += "(..)*";
    } else if (part.kind == Part::Kind::kFolders) {
      regex += "((..)*2F)?";
    } else if (choices.size() == 256) {
      regex += "..";
    } else {
      regex += "(" + (choices.empty() ? "X" : llvm::join(choices, "|")) + ")";
    }
  }
  return "^(" + llvm::toHex(text_) + "|" + regex + ")$";
}

}  // namespace cordon
