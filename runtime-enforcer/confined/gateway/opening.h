// Tells from a client's first bytes whether it speaks TLS, HTTP/1 or something else.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace cordon::enforcer {

// With this many bytes, the result is always one of the last four kinds.
inline constexpr size_t kMaxOpeningBytes = 64 << 10;

struct Opening {
  enum class Kind {
    kUnlikely,    // More bytes could still make it TLS or HTTP, but its sender may be awaiting a
                  // reply.
    kLikely,      // The start of a common method's name.
    kUnfinished,  // Part of a ClientHello or of a request line.
    kTls,
    kHttp,
    kOther,
    kMalformed,  // It starts as TLS or HTTP, and then cannot be read.
  };

  Kind kind;
  std::optional<std::string> server_name;  // For kTls. Any bytes.
  // For kTls, what the client offers by ALPN. For kOther, `http2` is the preface of HTTP/2.
  bool http1 = false;
  bool http2 = false;
};

Opening ReadOpening(std::string_view bytes);

}  // namespace cordon::enforcer
