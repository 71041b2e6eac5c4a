// The ClientHello is that of RFC 8446, section 4.1.2. It may be spread over several records.
#include "runtime-enforcer/confined/gateway/opening.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Kind = Opening::Kind;
using llvm::StringRef;

constexpr char kChangeCipherSpec = 20;
constexpr char kAlert = 21;
constexpr char kHandshake = 22;
constexpr size_t kAlpn = 16;
constexpr size_t kMaxMethodBytes = 32;
// What RFC 9110 allows in a method, and what RFC 9112 lets a server take for the space after it.
constexpr llvm::StringLiteral kTokenMarks = "!#$%&'*+-.^_`|~";
constexpr llvm::StringLiteral kSpaces = " \t\v\f\r";
constexpr std::array<std::string_view, 9> kMethods = {
    "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT"};

// A read past the end returns nothing, and marks the cursor as failed.
struct Cursor {
  std::string_view rest;
  bool overrun = false;

  std::string_view Take(size_t size) {
    overrun = overrun || size > rest.size();
    const std::string_view taken = overrun ? std::string_view() : rest.substr(0, size);
    rest.remove_prefix(overrun ? rest.size() : size);
    return taken;
  }
  size_t Number(size_t width) {
    size_t number = 0;
    for (const uint8_t byte : Take(width)) number = number << 8 | byte;
    return number;
  }
  std::string_view Vector(size_t width) { return Take(Number(width)); }
};

Opening ReadClientHello(std::string_view body) {
  Cursor hello{body};
  hello.Take(2 + 32);  // The version and the random.
  hello.Vector(1);     // The session.
  hello.Vector(2);     // Cipher suites.
  hello.Vector(1);     // Compression methods.
  Cursor extensions{hello.rest.empty() ? "" : hello.Vector(2)};
  Opening opening{Kind::kTls};
  while (!extensions.rest.empty()) {
    const size_t type = extensions.Number(2);
    Cursor data{extensions.Vector(2)};
    for (Cursor offers{type == kAlpn ? data.Vector(2) : ""}; !offers.rest.empty();) {
      const std::string_view offer = offers.Vector(1);
      opening.http1 = opening.http1 || offer == "http/1.1";
      opening.http2 = opening.http2 || offer == "h2";
    }
    if (type != 0) continue;
    Cursor names{data.Vector(2)};
    // With two names, the server might choose the one that was not checked.
    if (opening.server_name || names.Number(1) != 0) return {Kind::kMalformed};
    opening.server_name = names.Vector(2);
    if (names.overrun || !names.rest.empty() || !data.rest.empty()) return {Kind::kMalformed};
  }
  return hello.overrun || extensions.overrun || !hello.rest.empty() ? Opening{Kind::kMalformed}
                                                                    : opening;
}

Opening ReadTls(std::string_view bytes) {
  if (bytes.size() < 3) return {Kind::kUnlikely};
  // Servers ignore a record's version, so an unusual one is TLS too if what follows looks like it.
  if (bytes[1] != 3 || static_cast<uint8_t>(bytes[2]) > 4) {
    Cursor record{bytes.substr(3)};
    const size_t size = record.Number(2);
    const size_t first = record.Number(1);
    if (record.overrun) return {Kind::kUnlikely};
    const bool hello = bytes[0] == kHandshake && (size == 0 ? bytes[1] == 3 : first == 1);
    if (!hello && (bytes[0] != kAlert || size != 2)) return {Kind::kOther};
  }
  std::string handshake;
  for (Cursor records{bytes}; !records.rest.empty();) {
    if (records.Number(1) != kHandshake) return {Kind::kMalformed};
    records.Take(2);
    const std::string_view fragment = records.Vector(2);
    if (records.overrun) break;
    handshake += fragment;
    Cursor message{handshake};
    if (message.Number(1) != 1) return {Kind::kMalformed};
    const std::string_view body = message.Vector(3);
    if (!message.overrun) return ReadClientHello(body);
  }
  return {Kind::kUnfinished};
}

// More lenient than the parser, so that anything a lenient server would accept as HTTP reaches the
// parser and is refused.
Kind ReadText(StringRef bytes) {
  const StringRef text = bytes.ltrim();
  const StringRef method =
      text.take_while([](char c) { return llvm::isAlnum(c) || kTokenMarks.contains(c); });
  if (method.size() > kMaxMethodBytes) return Kind::kOther;
  const bool common = std::ranges::any_of(kMethods, [&](StringRef known) {
    return method.size() == text.size() ? StartsWith(known, method) : known == method;
  });
  const Kind undecided = common && !text.empty() ? Kind::kLikely : Kind::kUnlikely;
  const StringRef after = text.drop_front(method.size());
  const StringRef target = after.ltrim(kSpaces);
  if (target.empty()) return undecided;
  if (method.empty() || target.size() == after.size()) return Kind::kOther;
  if (target.contains('\n')) {
    const StringRef line = target.split('\n').first.rtrim();
    const size_t space = line.find_last_of(kSpaces);
    const StringRef version = space == StringRef::npos ? "" : line.substr(space + 1);
    const bool is_http2 = method == "PRI" && line == "* HTTP/2.0";
    return version.take_front(5).equals_insensitive("HTTP/") && !is_http2 ? Kind::kHttp
                                                                          : Kind::kOther;
  }
  return common && StartsWith(target, "/") ? Kind::kUnfinished : undecided;
}

}  // namespace

Opening ReadOpening(std::string_view bytes) {
  bytes = bytes.substr(0, kMaxOpeningBytes);
  const bool record = !bytes.empty() && bytes[0] >= kChangeCipherSpec && bytes[0] <= kHandshake;
  Opening opening = record ? ReadTls(bytes) : Opening{ReadText(bytes)};
  if (bytes.starts_with("PRI * HTTP/2.0\r\n")) opening.http2 = true;
  if (bytes.size() < kMaxOpeningBytes || opening.kind > Kind::kUnfinished) return opening;
  const StringRef target = llvm::getToken(llvm::getToken(bytes).second).first;
  const bool could_be_request =
      target.empty() || StartsWith(target, "/") || target.take_front(4).equals_insensitive("http");
  return {record || could_be_request ? Kind::kMalformed : Kind::kOther};
}

}  // namespace cordon::enforcer
