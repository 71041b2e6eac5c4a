#include "runtime-enforcer/confined/gateway/dns/dns_message.h"

#include <arpa/nameser.h>
#include <resolv.h>

#include <array>

namespace cordon::enforcer {
namespace {

constexpr uint16_t kSeconds = 60;

void AppendShort(std::string& out, uint16_t value) {
  out += {static_cast<char>(value >> 8), static_cast<char>(value & 0xff)};
}

}  // namespace

std::optional<DnsQuery> DnsQuery::Parse(std::string_view packet) {
  const auto* const bytes = reinterpret_cast<const unsigned char*>(packet.data());
  const auto number = [&](size_t at) { return bytes[at] << 8 | bytes[at + 1]; };
  if (packet.size() < NS_HFIXEDSZ || (bytes[2] & 0x80) != 0) return std::nullopt;
  DnsQuery query{std::string(packet.substr(0, NS_HFIXEDSZ))};
  const bool standard = (bytes[2] & 0x78) == 0 && number(4) == 1;
  std::array<char, NS_MAXDNAME> name{};
  const int size =
      ::dn_expand(bytes, bytes + packet.size(), bytes + NS_HFIXEDSZ, name.data(), name.size());
  if (!standard || size < 0) return query;
  const size_t end = NS_HFIXEDSZ + size;
  if (end + NS_QFIXEDSZ > packet.size() || number(end + 2) != ns_c_in) return query;
  query.question = packet.substr(NS_HFIXEDSZ, size + NS_QFIXEDSZ);
  query.name = name[0] == '\0' ? "." : name.data();
  query.type = number(end);
  return query;
}

std::string DnsQuery::Reply(Code code, const std::optional<IpAddress>& address) const {
  std::string reply = header.substr(0, 2);
  // A response, authoritative, with recursion as desired and available.
  reply += {static_cast<char>(0x84 | (header[2] & 0x79)),
            static_cast<char>(0x80 | static_cast<int>(code))};
  for (const bool count : {!question.empty(), address.has_value(), false, false})
    AppendShort(reply, count);
  reply += question;
  if (!address) return reply;
  const uint16_t size = address->is_ipv6 ? 16 : 4;
  constexpr uint16_t kQuestionsName = 0xc000 | NS_HFIXEDSZ;
  for (const uint16_t field :
       std::array<uint16_t, 6>{kQuestionsName, type, ns_c_in, 0, kSeconds, size}) {
    AppendShort(reply, field);
  }
  return reply.append(address->bytes.begin(), address->bytes.begin() + size);
}

std::string DnsQuery::TypeName() const {
  constexpr std::array<std::pair<uint16_t, const char*>, 9> kNames = {{{kA, "A"},
                                                                       {2, "NS"},
                                                                       {5, "CNAME"},
                                                                       {12, "PTR"},
                                                                       {15, "MX"},
                                                                       {16, "TXT"},
                                                                       {kAaaa, "AAAA"},
                                                                       {33, "SRV"},
                                                                       {65, "HTTPS"}}};
  for (const auto& [number, type_name] : kNames) {
    if (number == type) return type_name;
  }
  return "TYPE" + std::to_string(type);
}

}  // namespace cordon::enforcer
