#include "runtime-enforcer/confined/gateway/dns/name_server.h"

#include <array>

namespace cordon::enforcer {
namespace {

// In 198.19.0.0/16, which is reserved for benchmarks, and in a unique local block.
constexpr IpAddress kMadeUp4{false, {198, 19}};
constexpr IpAddress kMadeUp6{true, {0xfd, 0x63, 0x6f, 0x72, 0x64, 0x6e}};
// An address is never reused, because a program may keep it indefinitely.
constexpr size_t kMaxNames = 65'000;

size_t NumberAt(const IpAddress& address) { return address.is_ipv6 ? 14 : 2; }

}  // namespace

NameServer::NameServer(GatewayContext& context)
    : context_(context), readable_([this] { ServeOne(); }) {}

void NameServer::Listen(UniqueFd socket) {
  socket_ = std::move(socket);
  readable_.Watch(socket_.get(), true, false);
}

bool NameServer::ServeOne() {
  std::array<char, 1500> packet;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> ancillary{};
  Sender sender{{IPPROTO_UDP}};
  SocketAddress& source = sender.flow.source;
  iovec part{packet.data(), packet.size()};
  msghdr header{source.get(), source.size, &part, 1, ancillary.data(), ancillary.size()};
  const ssize_t size = ::recvmsg(socket_.get(), &header, 0);
  if (size < 0) return false;
  source.size = header.msg_namelen;
  const cmsghdr* const info = CMSG_FIRSTHDR(&header);
  const std::optional<DnsQuery> query = DnsQuery::Parse({packet.data(), static_cast<size_t>(size)});
  if (!query || info == nullptr) return true;
  sender.ancillary.assign(ancillary.data(), header.msg_controllen);
  sender.flow.destination = {
      info->cmsg_level == IPPROTO_IPV6
          ? FromIpv6(reinterpret_cast<const in6_pktinfo*>(CMSG_DATA(info))->ipi6_addr)
          : FromBytes(&reinterpret_cast<const in_pktinfo*>(CMSG_DATA(info))->ipi_addr, false),
      53};
  const auto answer = [this, query, sender](Owner owner) {
    Answer(*query, sender, std::move(owner));
  };
  if (!context_.monitor.Identify(sender.flow, answer)) answer({});
  return true;
}

void NameServer::Answer(const DnsQuery& query, const Sender& sender, Owner owner) {
  using Code = DnsQuery::Code;
  const std::optional<std::string> name = CanonicalName(query.name);
  const bool wants_address = query.type == DnsQuery::kA || query.type == DnsQuery::kAaaa;
  const bool ipv6 = query.type == DnsQuery::kAaaa;
  std::optional<IpAddress> address;
  if (name == kLocalhost) {
    if (wants_address) address = ipv6 ? kLoopback6 : kLoopback4;
    return Reply(query.Reply(Code::kOk, address), sender);
  }
  Report report{.kind = Report::Kind::kDns,
                .target = name.value_or(query.name),
                .owner = std::move(owner),
                .type = query.TypeName()};
  report.Take(DecideLookup(context_.rules, query.name));
  Code code = report.refusal ? Code::kNoSuchName : Code::kOk;
  if (query.question.empty()) {
    code = Code::kMalformed;
    report.target = Endpoint{.address = sender.flow.destination.address(), .port = 53}.ToString();
    report.type.clear();
    report.refusal = Refusal::kMalformed;
    report.error = "it is not a standard DNS query";
  } else if (!report.refusal && wants_address) {
    address = AddressOf(*name, ipv6);
    if (!address) {
      code = Code::kFailure;
      report.refusal = Refusal::kLimit;
      report.error = "a run can look up at most " + std::to_string(kMaxNames) + " names";
    }
  }
  context_.monitor.Tell(report);
  Reply(query.Reply(code, address), sender);
}

void NameServer::Reply(const std::string& reply, const Sender& sender) const {
  iovec part{const_cast<char*>(reply.data()), reply.size()};
  const SocketAddress& to = sender.flow.source;
  const msghdr header{const_cast<sockaddr*>(to.get()),
                      to.size,
                      &part,
                      1,
                      const_cast<char*>(sender.ancillary.data()),
                      sender.ancillary.size()};
  ::sendmsg(socket_.get(), &header, 0);
}

std::optional<IpAddress> NameServer::AddressOf(const std::string& name, bool ipv6) {
  auto found = numbers_.find(name);
  if (found == numbers_.end()) {
    if (names_.size() >= kMaxNames) return std::nullopt;
    names_.push_back(name);
    found = numbers_.emplace(names_.back(), names_.size()).first;
  }
  IpAddress address = ipv6 ? kMadeUp6 : kMadeUp4;
  address.bytes.at(NumberAt(address)) = found->second >> 8;
  address.bytes.at(NumberAt(address) + 1) = found->second & 0xff;
  return address;
}

const std::string* NameServer::NameOf(const IpAddress& address) const {
  const size_t at = NumberAt(address);
  const size_t number = address.bytes.at(at) << 8 | address.bytes.at(at + 1);
  const bool made_up = address.IsInBlock(address.is_ipv6 ? kMadeUp6 : kMadeUp4, at * 8);
  return made_up && number >= 1 && number <= names_.size() ? &names_[number - 1] : nullptr;
}

}  // namespace cordon::enforcer
