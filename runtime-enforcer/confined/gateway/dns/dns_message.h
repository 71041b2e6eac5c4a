// The one kind of DNS query that the gateway answers, and its replies. No query is ever forwarded.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/network_address.h"

namespace cordon::enforcer {

struct DnsQuery {
  enum Type : uint16_t {
    kA = 1,
    kCname = 5,
    kPtr = 12,
    kTxt = 16,
    kAaaa = 28,
    kSrv = 33,
    kSvcb = 64,
    kHttps = 65
  };
  enum class Code : uint8_t {
    kOk = 0,
    kMalformed = 1,
    kFailure = 2,
    kNoSuchName = 3,
    kRefused = 5
  };

  // Empty for a packet that should get no reply. If `question` is empty, the reply is kMalformed.
  static std::optional<DnsQuery> Parse(std::string_view packet);

  // Each of `records` is the data of a record of the query's name and type. If they do not fit in
  // `max_reply_bytes`, the reply has none, and tells the client to ask over TCP.
  std::string Reply(Code code, const std::vector<std::string>& records = {}) const;
  std::string TypeName() const;

  std::string header;
  std::string question;  // As it was sent.
  std::string name;      // A dot or an unprintable byte within a label has a backslash before it.
  uint16_t type = 0;
  bool extended = false;  // It uses EDNS.
  size_t max_reply_bytes = 512;
};

// The data of records. One that holds a name is empty if that is not a valid name.
std::string AddressRecord(const IpAddress& address);
std::string NameRecord(const std::string& name);
std::string ServiceRecord(uint16_t priority, uint16_t weight, uint16_t port,
                          const std::string& host);

// The address that a name under in-addr.arpa or ip6.arpa stands for.
std::optional<IpAddress> AddressOfReverseName(std::string_view name);

}  // namespace cordon::enforcer
