#include "runtime-enforcer/confined/gateway/request_check.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/os/socket_address.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using llvm::StringRef;

constexpr std::array<std::string_view, 3> kRoutingFields = {"host", "content-length",
                                                            "transfer-encoding"};
// Frameworks let these replace the method or the path that a rule has matched.
constexpr std::array<std::string_view, 5> kOverrides = {"x-http-method-override", "x-http-method",
                                                        "x-method-override", "x-original-url",
                                                        "x-rewrite-url"};

// The header's name as CGI and similar interfaces read it: '_' and '-' are the same.
std::string LooseName(StringRef name) {
  std::string loose = name.lower();
  std::ranges::replace(loose, '_', '-');
  return loose;
}

std::optional<std::string> FramingFault(const HttpHead& request) {
  const std::vector<std::string_view> lengths = request.Values("content-length");
  const std::vector<std::string_view> codings = request.Values("transfer-encoding");
  if (lengths.size() + codings.size() > 1) return "the body's length is given more than once";
  if (!lengths.empty() && !llvm::all_of(lengths[0], llvm::isDigit))
    return "Content-Length is not one number";
  if (!codings.empty() &&
      (!StringRef(codings[0]).equals_insensitive("chunked") || request.version < 11)) {
    return "the only Transfer-Encoding is chunked, in HTTP/1.1";
  }
  for (const std::string_view name : kRoutingFields) {
    if (request.Lists("connection", name)) return "Connection names " + std::string(name);
  }
  for (const auto& [name, value] : request.fields) {
    if (StringRef(name).contains('_') && std::ranges::count(kRoutingFields, LooseName(name)) > 0) {
      return name + " could be taken for another header";
    }
  }
  return std::nullopt;
}

}  // namespace

bool NamesEndpoint(std::string_view authority, const Endpoint& endpoint) {
  const std::optional<Endpoint> named = Endpoint::Parse(authority, endpoint.port);
  return named && named->port == endpoint.port &&
         (*named == endpoint || (NamesLocalhost(*named) && NamesLocalhost(endpoint)));
}

std::optional<RequestFault> CheckRequest(HttpHead& request, const Endpoint& endpoint, bool ruled) {
  const auto malformed = [](std::string why) {
    return RequestFault{Refusal::kMalformed, std::move(why)};
  };
  if (std::optional<std::string> fault = FramingFault(request)) return malformed(*fault);

  std::vector<std::string_view> hosts = request.Values("host");
  if (hosts.size() > 1 || (hosts.empty() && request.version >= 11))
    return malformed("a request has one Host header");
  StringRef target = request.target;
  if (request.method == "CONNECT") {
    return RequestFault{Refusal::kNameMismatch, "CONNECT asks for a tunnel to " + request.target};
  }
  const bool absolute =
      target.consume_front_insensitive("http://") || target.consume_front_insensitive("https://");
  if (absolute) {
    hosts.emplace_back(target.take_front(target.find_first_of("/?")));
    target = target.drop_front(hosts.back().size());
  }
  for (const std::string_view host : hosts) {
    if (!NamesEndpoint(host, endpoint)) {
      return RequestFault{Refusal::kNameMismatch,
                          "the request names the host " + std::string(host)};
    }
  }
  if (absolute) request.target = (StartsWith(target, "/") ? "" : "/") + target.str();
  if (!request.target.starts_with('/') && request.target != "*")
    return malformed("the target is not a path");
  if (request.Values("host").empty()) request.fields.emplace_back("Host", endpoint.ToString());

  for (const auto& [name, value] : request.fields) {
    if (ruled && std::ranges::count(kOverrides, LooseName(name)) > 0) {
      return malformed(name + " could replace the method or the path");
    }
  }
  const std::vector<std::string_view> upgrades = request.Values("upgrade");
  const bool websocket =
      upgrades.size() == 1 && StringRef(upgrades[0]).equals_insensitive("websocket");
  if (ruled ? !websocket : request.Lists("upgrade", "h2c")) request.Remove("upgrade");
  return std::nullopt;
}

bool HasHeadField(const HttpFields& trailers) {
  return std::ranges::any_of(trailers, [](const auto& field) {
    const std::string name = LooseName(field.first);
    return std::ranges::count(kRoutingFields, name) + std::ranges::count(kOverrides, name) > 0;
  });
}

}  // namespace cordon::enforcer
