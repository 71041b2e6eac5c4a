// The one kind of DNS query that the gateway answers, and its replies. No query is ever forwarded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/policy/network_address.h"

namespace cordon::enforcer {

struct DnsQuery {
  enum Type : uint16_t { kA = 1, kAaaa = 28 };
  enum class Code : uint8_t { kOk = 0, kMalformed = 1, kFailure = 2, kNoSuchName = 3 };

  // Empty for a packet that should get no reply. If `question` is empty, the reply is kMalformed.
  static std::optional<DnsQuery> Parse(std::string_view packet);

  std::string Reply(Code code, const std::optional<IpAddress>& address = std::nullopt) const;
  std::string TypeName() const;

  std::string header;
  std::string question;  // As it was sent.
  std::string name;      // A dot or an unprintable byte within a label has a backslash before it.
  uint16_t type = 0;
};

}  // namespace cordon::enforcer
