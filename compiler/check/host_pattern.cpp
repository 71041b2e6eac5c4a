// Each host has one spelling once it is parsed, so that matching can compare text. What a resolver
// might read in another way, such as "0x7f.1", is refused.
#include "compiler/check/host_pattern.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/syntax/diag.h"
#include "support/error.h"
#include "support/text.h"

namespace cordon::check {
namespace {

using llvm::StringRef;

constexpr size_t kMaxNameBytes = 253;
constexpr size_t kMaxLabelBytes = 63;

llvm::Expected<PortRange> ParsePorts(StringRef text) {
  PortRange range;
  const auto [first, last] = text.split('-');
  if (first.getAsInteger(10, range.first) ||
      (text.contains('-') ? last : first).getAsInteger(10, range.last) || range.first == 0 ||
      range.first > range.last) {
    return MakeError("a port is from 1 to 65535, and a range is written '8000-8999'");
  }
  return range;
}

llvm::Error ParseAddress(StringRef text, int family, HostPattern& pattern) {
  const auto [address, length] = text.split('/');
  std::array<uint8_t, 16> bytes{};
  if (::inet_pton(family, address.str().c_str(), bytes.data()) != 1) {
    return MakeError(family == AF_INET ? "an IPv4 address is four decimal numbers up to 255"
                                       : "it is not an IPv6 address");
  }
  const unsigned bits = family == AF_INET ? 32 : 128;
  pattern.kind = family == AF_INET ? HostPattern::Kind::kIpv4 : HostPattern::Kind::kIpv6;
  pattern.prefix_length = bits;
  if (text.contains('/') &&
      (length.getAsInteger(10, pattern.prefix_length) || pattern.prefix_length > bits)) {
    return MakeError("the length after '/' is from 0 to " + std::to_string(bits));
  }
  std::array<uint8_t, 16> block = bytes;
  for (unsigned bit = pattern.prefix_length; bit < bits; ++bit)
    block[bit / 8] &= ~(0x80 >> bit % 8);
  std::array<char, INET6_ADDRSTRLEN> printed{};
  pattern.host = ::inet_ntop(family, block.data(), printed.data(), printed.size());
  if (block != bytes) {
    return MakeError("it has bits set beyond its length; the block is " +
                     Quoted(pattern.ToString()));
  }
  if (StartsWith(pattern.host, "::ffff:") && StringRef(pattern.host).contains('.')) {
    return MakeError("write an IPv4-mapped address as IPv4");
  }
  return llvm::Error::success();
}

llvm::Error ParseName(StringRef text, HostPattern& pattern) {
  if (text == "*") {
    pattern.kind = HostPattern::Kind::kAnyName;
    return llvm::Error::success();
  }
  if (text.consume_front("*.")) pattern.kind = HostPattern::Kind::kBelow;
  text.consume_back(".");
  if (text.contains('*'))
    return MakeError("'*' stands alone or starts a name, as in '*.example.com'");
  if (!llvm::isASCII(text)) return MakeError("write an international name in its 'xn--' form");
  if (text.size() > kMaxNameBytes) return MakeError("a name has at most 253 characters");
  for (const StringRef label : llvm::split(text, '.')) {
    const auto valid = [](char c) { return llvm::isAlnum(c) || c == '-' || c == '_'; };
    if (label.empty() || label.size() > kMaxLabelBytes || !std::ranges::all_of(label, valid)) {
      return MakeError("each label of a name is 1 to 63 letters, digits, '-' and '_'");
    }
  }
  pattern.host = text.lower();
  return llvm::Error::success();
}

// As browsers and resolvers judge it: by a last label that is a number.
bool LooksLikeIpv4(StringRef text) {
  StringRef last = text.split('/').first.rtrim('.');
  last = last.substr(last.find_last_of('.') + 1);
  return !last.empty() &&
         (std::ranges::all_of(last, llvm::isDigit) ||
          (last.consume_front_insensitive("0x") && std::ranges::all_of(last, llvm::isHexDigit)));
}

// Treating a URL as just its host would grant more than its path says.
std::string AdviceForUrl(StringRef url) {
  const auto [scheme, rest] = url.split("://");
  const auto [host, path] = rest.split('/');
  std::string port = scheme.equals_insensitive("http") ? ":80" : ":443";
  if (host.substr(host.find(']') + 1).contains(':') ||
      !scheme.take_front(4).equals_insensitive("http"))
    port = "";
  return "write it without a scheme, as " + Quoted(host.str() + port) +
         (path.empty() ? "" : ", with the path in an HTTP block");
}

llvm::Expected<HostPattern> ParseHost(StringRef text) {
  if (text.contains("://")) return MakeError(AdviceForUrl(text));
  HostPattern pattern;
  StringRef host = text.count(':') > 1 ? text : text.split(':').first;
  StringRef ports = text.drop_front(host.size());
  if (StartsWith(text, "[")) {
    if (!text.contains(']')) return MakeError("the '[' is never closed");
    std::tie(host, ports) = text.drop_front().split(']');
  }
  if (StartsWith(text, "[") || host.contains(':')) {
    CORDON_TRY(ParseAddress(host, AF_INET6, pattern));
  } else if (LooksLikeIpv4(host)) {
    CORDON_TRY(ParseAddress(host, AF_INET, pattern));
  } else if (text.contains('/')) {
    return MakeError("a path goes in an HTTP block, as in: \"example.com\" { GET \"/a/**\" }");
  } else {
    CORDON_TRY(ParseName(host, pattern));
  }
  if (ports.empty()) return pattern;
  if (!ports.consume_front(":")) return MakeError("only ':PORT' may follow the ']'");
  CORDON_ASSIGN(pattern.ports, ParsePorts(ports));
  return pattern;
}

}  // namespace

std::optional<HostPattern> CheckHost(const ast::String& string, const Scope& scope) {
  const std::optional<Expansion> expansion = scope.Expand(string);
  if (!expansion) return std::nullopt;
  if (expansion->pending) return HostPattern{HostPattern::Kind::kPending, expansion->text};
  llvm::Expected<HostPattern> pattern =
      expansion->glob.find("\\*") == std::string::npos
          ? ParseHost(expansion->text)
          : MakeError("a '*' from a param or an escape is not a wildcard");
  if (pattern) return std::move(*pattern);
  scope.diags.Report(string.span, Diag::kBadHost,
                     {Quoted(expansion->text), llvm::toString(pattern.takeError())});
  return std::nullopt;
}

}  // namespace cordon::check
