// The proxies that the host's variables name, and which hosts bypass them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/network_evaluate.h"
#include "support/error.h"

namespace cordon::enforcer {

struct Proxy {
  Endpoint endpoint;
  std::string authorization;  // The value of Proxy-Authorization, or "".
  bool tunnels = true;        // Uses CONNECT. Otherwise it gets plain requests with absolute URLs.
};

class Proxies {
 public:
  // `variable` is getenv.
  static llvm::Expected<Proxies> Read(const std::function<const char*(const char*)>& variable);

  // Null for a direct connection.
  const Proxy* For(const Endpoint& endpoint) const;
  const Proxy* plain() const { return plain_ ? &*plain_ : nullptr; }

 private:
  std::optional<Proxy> tunnel_;
  std::optional<Proxy> plain_;
  std::vector<std::string> exceptions_;
};

}  // namespace cordon::enforcer
