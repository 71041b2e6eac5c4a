// The blocks are those of IANA's special-purpose registries that are not globally reachable.
#include "compiler/policy/network_address.h"

#include <arpa/inet.h>

#include <initializer_list>

namespace cordon {
namespace {

struct Block {
  IpAddress first;
  unsigned prefix_length;
  AddressClass address_class;
};

constexpr IpAddress V4(uint8_t a, uint8_t b = 0, uint8_t c = 0, uint8_t d = 0) {
  return {false, {a, b, c, d}};
}

constexpr IpAddress V6(std::initializer_list<uint16_t> groups) {
  IpAddress address{true};
  size_t at = 0;
  for (const uint16_t group : groups) {
    address.bytes.at(at++) = group >> 8;
    address.bytes.at(at++) = group & 0xff;
  }
  return address;
}

constexpr IpAddress kMapped = V6({0, 0, 0, 0, 0, 0xffff});
constexpr IpAddress kNat64 = V6({0x64, 0xff9b});
constexpr IpAddress k6to4 = V6({0x2002});

// The first match decides.
constexpr auto kBlocks = std::to_array<Block>({
    {V4(0), 32, AddressClass::kLoopback},
    {V4(0), 8, AddressClass::kReserved},
    {V4(10), 8, AddressClass::kPrivate},
    {V4(100, 64), 10, AddressClass::kPrivate},
    {V4(127), 8, AddressClass::kLoopback},
    {V4(168, 63, 129, 16), 32, AddressClass::kLinkLocal},  // Azure's host agent.
    {V4(169, 254), 16, AddressClass::kLinkLocal},
    {V4(172, 16), 12, AddressClass::kPrivate},
    {V4(192, 0, 0), 24, AddressClass::kReserved},
    {V4(192, 0, 2), 24, AddressClass::kReserved},
    {V4(192, 88, 99), 24, AddressClass::kReserved},
    {V4(192, 168), 16, AddressClass::kPrivate},
    {V4(198, 18), 15, AddressClass::kReserved},
    {V4(198, 51, 100), 24, AddressClass::kReserved},
    {V4(203, 0, 113), 24, AddressClass::kReserved},
    {V4(224), 3, AddressClass::kReserved},
    {V4(0), 0, AddressClass::kPublic},
    {V6({}), 127, AddressClass::kLoopback},
    {V6({}), 96, AddressClass::kMapped},
    {kMapped, 96, AddressClass::kMapped},
    {V6({0xfc00}), 7, AddressClass::kPrivate},
    {V6({0xfe80}), 10, AddressClass::kLinkLocal},
    {V6({0xfec0}), 10, AddressClass::kPrivate},
    {V6({0x2001}), 23, AddressClass::kReserved},
    {V6({0x2001, 0xdb8}), 32, AddressClass::kReserved},
    {V6({0x3fff}), 20, AddressClass::kReserved},
    {V6({0x2000}), 3, AddressClass::kPublic},
});

}  // namespace

std::optional<IpAddress> IpAddress::Parse(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return std::nullopt;
  IpAddress address{text.find(':') != std::string_view::npos};
  const int family = address.is_ipv6 ? AF_INET6 : AF_INET;
  if (::inet_pton(family, std::string(text).c_str(), address.bytes.data()) != 1) {
    return std::nullopt;
  }
  return address;
}

std::string IpAddress::ToString() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(is_ipv6 ? AF_INET6 : AF_INET, bytes.data(), text.data(), text.size());
}

bool IpAddress::IsInBlock(const IpAddress& block, unsigned prefix_length) const {
  if (is_ipv6 != block.is_ipv6) return false;
  for (unsigned bit = 0; bit < prefix_length; ++bit) {
    if ((bytes.at(bit / 8) ^ block.bytes.at(bit / 8)) & (0x80 >> bit % 8)) return false;
  }
  return true;
}

std::optional<IpAddress> EmbeddedIpv4(const IpAddress& address) {
  const auto from = [&](size_t at) {
    return V4(address.bytes[at], address.bytes[at + 1], address.bytes[at + 2],
              address.bytes[at + 3]);
  };
  if (address.IsInBlock(k6to4, 16)) return from(2);
  if (address.IsInBlock(V6({}), 127)) return std::nullopt;
  if (address.IsInBlock(kMapped, 96) || address.IsInBlock(kNat64, 96) ||
      address.IsInBlock(V6({}), 96)) {
    return from(12);
  }
  return std::nullopt;
}

AddressClass Classify(const IpAddress& address) {
  // On a network with only IPv6, every IPv4 host has a NAT64 address.
  if (address.IsInBlock(kNat64, 96) || address.IsInBlock(k6to4, 16)) {
    return Classify(*EmbeddedIpv4(address));
  }
  for (const Block& block : kBlocks) {
    if (address.IsInBlock(block.first, block.prefix_length)) return block.address_class;
  }
  return AddressClass::kReserved;
}

std::vector<std::pair<IpAddress, unsigned>> ClassBlocks() {
  std::vector<std::pair<IpAddress, unsigned>> blocks = {{kNat64, 96}, {k6to4, 16}};
  for (const Block& block : kBlocks) blocks.emplace_back(block.first, block.prefix_length);
  return blocks;
}

std::string_view AddressClassName(AddressClass address_class) {
  constexpr std::array<std::string_view, 6> kNames = {"public",     "loopback",    "private",
                                                      "link-local", "IPv4-mapped", "reserved"};
  return kNames.at(static_cast<size_t>(address_class));
}

}  // namespace cordon
