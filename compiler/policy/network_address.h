// IP addresses as values, and which of them are public. Nothing here touches the network.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cordon {

struct IpAddress {
  bool is_ipv6 = false;
  std::array<uint8_t, 16> bytes{};  // In network order. IPv4 uses the first four.

  // Only the forms that inet_pton reads: no brackets, zone, octal or hexadecimal IPv4.
  static std::optional<IpAddress> Parse(std::string_view text);
  std::string ToString() const;

  bool IsInBlock(const IpAddress& block, unsigned prefix_length) const;

  auto operator<=>(const IpAddress&) const = default;
};

inline constexpr IpAddress kLoopback4{false, {127, 0, 0, 1}};
inline constexpr IpAddress kLoopback6{true, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

// The IPv4 address that a mapped, compatible, NAT64 or 6to4 address leads to.
std::optional<IpAddress> EmbeddedIpv4(const IpAddress& address);

enum class AddressClass {
  kPublic,
  kLoopback,   // Also the unspecified addresses, which Linux connects to the loopback.
  kPrivate,    // RFC 1918, carrier-grade NAT and unique local addresses.
  kLinkLocal,  // Where clouds keep their metadata service.
  kMapped,     // IPv4 written as IPv6.
  kReserved,   // Multicast, documentation, benchmarking, and what is not assigned.
};

AddressClass Classify(const IpAddress& address);
std::string_view AddressClassName(AddressClass address_class);  // "link-local"

// Each block, as its first address and prefix length, at whose edge the class may change.
std::vector<std::pair<IpAddress, unsigned>> ClassBlocks();

}  // namespace cordon
