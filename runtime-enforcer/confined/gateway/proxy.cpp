// NO_PROXY is read as curl and Go read it: names with their subdomains, addresses, blocks and
// ports.
#include "runtime-enforcer/confined/gateway/proxy.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "audit/journal/base64.h"

namespace cordon::enforcer {
namespace {

using llvm::StringRef;

std::string Unescape(StringRef text) {
  std::string bytes;
  for (; !text.empty(); text = text.drop_front()) {
    uint8_t byte = text[0];
    if (byte == '%' && text.size() > 2 && llvm::tryGetHexFromNibbles(text[1], text[2], byte)) {
      text = text.drop_front(2);
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

llvm::Expected<std::optional<Proxy>> ParseProxy(StringRef url, StringRef variable) {
  if (url.empty()) return std::nullopt;
  url.consume_front_insensitive("http://");
  url.consume_back("/");
  const size_t host = url.rfind('@') + 1;
  const std::optional<Endpoint> endpoint = Endpoint::Parse(url.substr(host), 80);
  // The value is not repeated in the message: it may hold a password.
  if (!endpoint || url.contains("://")) {
    return MakeError("the gateway cannot use " + variable +
                     ", which must be http://HOST:PORT or http://USER:PASSWORD@HOST:PORT");
  }
  Proxy proxy{*endpoint};
  if (host > 0) {
    const auto [user, password] = url.take_front(host - 1).split(':');
    proxy.authorization = "Basic " + audit::Base64(Unescape(user) + ":" + Unescape(password));
  }
  return proxy;
}

bool Excepts(StringRef entry, const Endpoint& endpoint) {
  if (entry == "*") return true;
  const auto [address, length] = entry.split('/');
  if (const std::optional<IpAddress> block = IpAddress::Parse(address)) {
    const unsigned bits = block->is_ipv6 ? 128 : 32;
    unsigned prefix_length = bits;
    if (!length.empty() && (length.getAsInteger(10, prefix_length) || prefix_length > bits))
      return false;
    return endpoint.name.empty() && endpoint.address.IsInBlock(*block, prefix_length);
  }
  const std::optional<Endpoint> named = Endpoint::Parse(entry.ltrim("*."), endpoint.port);
  return named && named->port == endpoint.port &&
         (*named == endpoint ||
          (!named->name.empty() && endpoint.name.ends_with("." + named->name)));
}

}  // namespace

llvm::Expected<Proxies> Proxies::Read(const std::function<const char*(const char*)>& variable) {
  const auto either = [&](StringRef name) -> StringRef {
    const char* const lower = variable(name.lower().c_str());
    if (lower != nullptr && *lower != '\0') return lower;
    const char* const upper = variable(name.data());
    return upper != nullptr ? upper : "";
  };
  Proxies proxies;
  CORDON_ASSIGN(proxies.tunnel_, ParseProxy(either("HTTPS_PROXY"), "HTTPS_PROXY"));
  CORDON_ASSIGN(proxies.plain_, ParseProxy(either("HTTP_PROXY"), "HTTP_PROXY"));
  if (proxies.plain_) proxies.plain_->tunnels = false;
  llvm::SmallVector<StringRef> entries;
  llvm::SplitString(either("NO_PROXY"), entries, ", \t");
  for (const StringRef entry : entries) proxies.exceptions_.push_back(entry.str());
  return proxies;
}

const Proxy* Proxies::For(const Endpoint& endpoint) const {
  const std::optional<Proxy>& proxy = endpoint.port == 80 && plain_ ? plain_ : tunnel_;
  if (!proxy) return nullptr;
  const bool local = endpoint.name.empty() ? Classify(endpoint.address) == AddressClass::kLoopback
                                           : endpoint.name == kLocalhost;
  const auto excepts = [&](const std::string& entry) { return Excepts(entry, endpoint); };
  return local || std::ranges::any_of(exceptions_, excepts) ? nullptr : &*proxy;
}

}  // namespace cordon::enforcer
