#include "runtime-enforcer/confined/gateway/dns/name_server.h"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxQueryBytes = 1500;
constexpr size_t kMaxCallers = 128;

}  // namespace

// A TCP connection. Each message has its length before it. A query is read only after the reply to
// the one before has been sent, so that nothing piles up.
class NameServer::Caller : public std::enable_shared_from_this<Caller> {
 public:
  Caller(Lookups& lookups, UniqueFd socket, const IpAddress& server)
      : lookups_(lookups), socket_(std::move(socket)), server_(server) {}

  void Begin(Owner owner) {
    owner_ = std::move(owner);
    ready_.Watch(socket_.get(), true, false);
  }

  bool closed() const { return !socket_; }

 private:
  size_t Wanted() const {
    return in_.size() < 2 ? 2
                          : 2 + (static_cast<uint8_t>(in_[0]) << 8 | static_cast<uint8_t>(in_[1]));
  }

  void Read() {
    std::array<char, kMaxQueryBytes> bytes;
    const ssize_t size = ::read(socket_.get(), bytes.data(), Wanted() - in_.size());
    if (size < 0 && errno == EAGAIN) return;
    if (size > 0) in_.append(bytes.data(), size);
    if (size <= 0 || Wanted() > kMaxQueryBytes) return Close();
    if (in_.size() < Wanted()) return;
    std::optional<DnsQuery> query = DnsQuery::Parse(std::exchange(in_, {}).substr(2));
    if (!query) return Close();
    query->max_reply_bytes = UINT16_MAX;
    ready_.Stop();
    lookups_.Answer(*query, server_, owner_, [weak = weak_from_this()](const std::string& reply) {
      if (const std::shared_ptr<Caller> self = weak.lock()) self->Queue(reply);
    });
  }

  void Queue(const std::string& reply) {
    out_ =
        std::string{static_cast<char>(reply.size() >> 8), static_cast<char>(reply.size())} + reply;
    Write();
  }

  void Write() {
    const ssize_t size = ::write(socket_.get(), out_.data(), out_.size());
    if (size < 0 && errno != EAGAIN) return Close();
    out_.erase(0, std::max<ssize_t>(size, 0));
    ready_.Watch(socket_.get(), out_.empty(), !out_.empty());
  }

  void Close() {
    ready_.Stop();
    socket_.Reset();
  }

  Lookups& lookups_;
  UniqueFd socket_;
  IpAddress server_;
  Owner owner_;
  std::string in_;
  std::string out_;
  Trigger ready_{[this] { out_.empty() ? Read() : Write(); }};
};

NameServer::NameServer(GatewayContext& context)
    : context_(context), lookups_(context), readable_([this] { ServeOne(); }) {}

void NameServer::Listen(UniqueFd socket) {
  socket_ = std::move(socket);
  readable_.Watch(socket_.get(), true, false);
}

bool NameServer::ServeOne() {
  std::array<char, kMaxQueryBytes> packet;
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
    lookups_.Answer(*query, sender.flow.destination.address(), std::move(owner),
                    [this, sender](const std::string& reply) { Reply(reply, sender); });
  };
  if (!context_.monitor.Identify(sender.flow, answer)) answer({});
  return true;
}

void NameServer::ServeStream(UniqueFd socket, const Flow& flow) {
  std::erase_if(callers_, [](const auto& caller) { return caller->closed(); });
  if (callers_.size() >= kMaxCallers) callers_.pop_front();
  const std::weak_ptr<Caller> caller = callers_.emplace_back(
      std::make_shared<Caller>(lookups_, std::move(socket), flow.destination.address()));
  const auto begin = [caller](Owner owner) {
    if (const std::shared_ptr<Caller> self = caller.lock()) self->Begin(std::move(owner));
  };
  if (!context_.monitor.Identify(flow, begin)) begin({});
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

}  // namespace cordon::enforcer
