#include "runtime-enforcer/confined/gateway/http2_fields.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

namespace cordon::enforcer {

HttpHead HeadOfHttp2(HttpFields fields) {
  HttpHead head{.version = 20};
  for (auto& [name, value] : fields) {
    if (name == ":method") {
      head.method = std::move(value);
    } else if (name == ":path") {
      head.target = std::move(value);
    } else if (name == ":status") {
      llvm::to_integer(value, head.status, 10);
    } else if (name == ":authority" || name == "host") {
      // If the two differ, both stay, and the request is refused for that.
      if (!llvm::is_contained(head.Values("host"), value))
        head.fields.emplace_back("host", std::move(value));
    } else if (!name.starts_with(':')) {
      head.fields.emplace_back(std::move(name), std::move(value));
    }
  }
  return head;
}

HttpFields Http2Fields(const HttpHead& head, std::string_view scheme) {
  static constexpr std::array<std::string_view, 6> kLeftOut = {
      "connection", "host", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade"};
  HttpFields fields;
  if (head.status != 0) fields = {{":status", std::to_string(head.status)}};
  if (!head.method.empty()) {
    fields = {{":method", head.method}, {":scheme", std::string(scheme)}, {":path", head.target}};
    for (const std::string_view host : head.Values("host")) fields.emplace_back(":authority", host);
  }
  for (const auto& [name, value] : head.fields) {
    std::string lower = llvm::StringRef(name).lower();
    if (!llvm::is_contained(kLeftOut, lower)) fields.emplace_back(std::move(lower), value);
  }
  return fields;
}

}  // namespace cordon::enforcer
