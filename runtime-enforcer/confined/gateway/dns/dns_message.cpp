#include "runtime-enforcer/confined/gateway/dns/dns_message.h"

#include <arpa/nameser.h>
#include <resolv.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/StringRef.h>

namespace cordon::enforcer {
namespace {

constexpr uint16_t kSeconds = 60;
constexpr uint16_t kMaxDatagramBytes = 1232;  // What any path carries in one piece.
constexpr int kTruncated = 0x02;

void AppendShorts(std::string& out, std::initializer_list<uint16_t> values) {
  for (const uint16_t value : values)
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
  // The EDNS record has the root as its name, and the client's limit in place of a class.
  const size_t option = end + NS_QFIXEDSZ;
  query.extended = number(10) == 1 && option + 1 + NS_RRFIXEDSZ <= packet.size() &&
                   bytes[option] == 0 && number(option + 1) == ns_t_opt;
  if (query.extended)
    query.max_reply_bytes = std::clamp<size_t>(number(option + 3), NS_PACKETSZ, kMaxDatagramBytes);
  return query;
}

std::string DnsQuery::Reply(Code code, const std::vector<std::string>& records) const {
  constexpr uint16_t kQuestionsName = 0xc000 | NS_HFIXEDSZ;
  std::string answers;
  for (const std::string& data : records) {
    AppendShorts(answers,
                 {kQuestionsName, type, ns_c_in, 0, kSeconds, static_cast<uint16_t>(data.size())});
    answers += data;
  }
  std::string options;
  if (extended) AppendShorts(options += '\0', {ns_t_opt, kMaxDatagramBytes, 0, 0, 0});
  const bool fits =
      NS_HFIXEDSZ + question.size() + answers.size() + options.size() <= max_reply_bytes;
  std::string reply = header.substr(0, 2);
  // A response, authoritative, with recursion as desired and available.
  reply += {static_cast<char>(0x84 | (header[2] & 0x79) | (fits ? 0 : kTruncated)),
            static_cast<char>(0x80 | static_cast<int>(code))};
  AppendShorts(reply,
               {!question.empty(), static_cast<uint16_t>(fits ? records.size() : 0), 0, extended});
  return reply + question + (fits ? answers : "") + options;
}

std::string DnsQuery::TypeName() const {
  constexpr auto kNames = std::to_array<std::pair<uint16_t, const char*>>({{kA, "A"},
                                                                           {ns_t_ns, "NS"},
                                                                           {kCname, "CNAME"},
                                                                           {ns_t_soa, "SOA"},
                                                                           {kPtr, "PTR"},
                                                                           {ns_t_mx, "MX"},
                                                                           {kTxt, "TXT"},
                                                                           {kAaaa, "AAAA"},
                                                                           {kSrv, "SRV"},
                                                                           {kSvcb, "SVCB"},
                                                                           {kHttps, "HTTPS"},
                                                                           {ns_t_any, "ANY"}});
  for (const auto& [number, type_name] : kNames) {
    if (number == type) return type_name;
  }
  return "TYPE" + std::to_string(type);
}

std::string AddressRecord(const IpAddress& address) {
  return {address.bytes.begin(), address.bytes.begin() + (address.is_ipv6 ? 16 : 4)};
}

std::string NameRecord(const std::string& name) {
  std::array<unsigned char, NS_MAXCDNAME> bytes{};
  const int size = ::dn_comp(name.c_str(), bytes.data(), bytes.size(), nullptr, nullptr);
  return {bytes.begin(), bytes.begin() + std::max(size, 0)};
}

std::string ServiceRecord(uint16_t priority, uint16_t weight, uint16_t port,
                          const std::string& host) {
  const std::string name = NameRecord(host);
  std::string data;
  AppendShorts(data, {priority, weight, port});
  return name.empty() ? "" : data + name;
}

std::optional<IpAddress> AddressOfReverseName(std::string_view name) {
  llvm::StringRef rest = name;
  const bool ipv6 = rest.consume_back_insensitive(".ip6.arpa");
  if (!ipv6 && !rest.consume_back_insensitive(".in-addr.arpa")) return std::nullopt;
  std::string text;
  for (size_t labels = 0; !rest.empty(); ++labels) {
    const auto [label, others] = rest.split('.');
    text.insert(0, label.str() + (labels == 0 ? "" : !ipv6 ? "." : labels % 4 == 0 ? ":" : ""));
    rest = others;
  }
  return IpAddress::Parse(text);
}

}  // namespace cordon::enforcer
