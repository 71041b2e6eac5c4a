#include "runtime-enforcer/confined/gateway/secrets/spellings.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

namespace cordon::enforcer {
namespace {

constexpr std::array<std::pair<char, const char*>, 13> kNamedEscapes = {{{'&', "&amp;"},
                                                                         {'<', "&lt;"},
                                                                         {'>', "&gt;"},
                                                                         {'"', "&quot;"},
                                                                         {'\'', "&apos;"},
                                                                         {'/', "&sol;"},
                                                                         {'+', "&plus;"},
                                                                         {'=', "&equals;"},
                                                                         {'_', "&lowbar;"},
                                                                         {'.', "&period;"},
                                                                         {':', "&colon;"},
                                                                         {'\n', "\\n"},
                                                                         {'\r', "\\r"}}};

std::string Replacing(std::string_view text, std::string_view bytes, auto replacement) {
  std::string out;
  for (const char c : text) out += bytes.find(c) != bytes.npos ? replacement(c) : std::string(1, c);
  return out;
}

std::vector<std::string> SingleEscapes(uint8_t byte) {
  const char c = static_cast<char>(byte);
  const std::string decimal = std::to_string(byte);
  std::vector<std::string> escapes = {"&#" + decimal + ";", "&#0" + decimal + ";"};
  for (const bool lower_case : {false, true}) {
    const std::string hex = llvm::toHex(llvm::StringRef(&c, 1), lower_case);
    escapes.insert(escapes.end(), {"%" + hex, "\\u00" + hex, "\\x" + hex, "&#x" + hex + ";"});
  }
  if (llvm::isPrint(c) && !llvm::isAlnum(c)) escapes.push_back({'\\', c});
  for (const auto& [named, escape] : kNamedEscapes) {
    if (named == c) escapes.emplace_back(escape);
  }
  return escapes;
}

std::vector<std::string> AllEscapes(uint8_t byte) {
  std::vector<std::string> escapes = SingleEscapes(byte);
  if (!llvm::isAlnum(static_cast<char>(byte))) {
    const auto quoted = [](char c) { return std::string{'\\', c}; };
    for (const std::string& escape : SingleEscapes(byte)) {
      escapes.insert(escapes.end(),
                     {PercentEncode(escape), Replacing(escape, "\\\"", quoted),
                      Replacing(escape, "\\\"/", quoted),
                      Replacing(escape, "&", [](char) { return std::string("\\u0026"); }),
                      Replacing(escape, "&", [](char) { return std::string("&amp;"); })});
    }
  }
  std::ranges::sort(escapes);
  escapes.erase(std::unique(escapes.begin(), escapes.end()), escapes.end());
  return escapes;
}

}  // namespace

const std::vector<std::string>& EscapesOf(uint8_t byte) {
  static std::array<std::vector<std::string>, 256> known;
  if (known[byte].empty()) known[byte] = AllEscapes(byte);
  return known[byte];
}

std::string PercentEncode(std::string_view bytes) {
  std::string out;
  for (const char c : bytes) {
    if (llvm::isAlnum(c) || llvm::StringRef("-._~").contains(c)) {
      out += c;
    } else {
      out += "%" + llvm::toHex(llvm::StringRef(&c, 1));
    }
  }
  return out;
}

std::string DecodeQueryPart(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    uint8_t byte = text[at] == '+' ? ' ' : text[at];
    if (byte == '%' && at + 2 < text.size() &&
        llvm::tryGetHexFromNibbles(text[at + 1], text[at + 2], byte)) {
      at += 2;
    }
    out += static_cast<char>(byte);
  }
  return out;
}

}  // namespace cordon::enforcer
