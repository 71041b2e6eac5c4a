#include "runtime-enforcer/services/egress/socket_owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <memory>
#include <vector>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/monitor/process_info.h"
#include "runtime-enforcer/monitor/session.h"
#include "runtime-enforcer/os/netlink.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr int kGuestPatienceTicks = 2;
constexpr size_t kMaxGuestQuestions = 1024;

std::string ReadOrEmpty(const std::string& path) {
  return ToOptional(ReadFile(path, 1 << 16)).value_or("");
}

uint32_t InodeOf(int diagnosis, const Flow& flow) {
  // The kernel looks UDP up as a packet would arrive, and TCP from the socket's own side.
  const bool udp = flow.protocol == IPPROTO_UDP;
  const SocketAddress& source = udp ? flow.destination : flow.source;
  const SocketAddress& destination = udp ? flow.source : flow.destination;
  inet_diag_req_v2 request{
      .sdiag_family = static_cast<uint8_t>(source.address().is_ipv6 ? AF_INET6 : AF_INET),
      .sdiag_protocol = static_cast<uint8_t>(flow.protocol),
      .id = {.idiag_sport = htons(source.port()),
             .idiag_dport = htons(destination.port()),
             .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  std::memcpy(request.id.idiag_src, source.address().bytes.data(), sizeof request.id.idiag_src);
  std::memcpy(request.id.idiag_dst, destination.address().bytes.data(),
              sizeof request.id.idiag_dst);
  NetlinkBatch batch;
  batch.Begin(SOCK_DIAG_BY_FAMILY, 0, BytesOf(request));
  struct {
    nlmsghdr header;
    inet_diag_msg socket;
  } reply{};
  if (::send(diagnosis, batch.bytes().data(), batch.bytes().size(), 0) < 0 ||
      ::recv(diagnosis, &reply, sizeof reply, MSG_DONTWAIT) < 0 ||
      reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY) {
    return 0;
  }
  // For a flow that no longer exists, the kernel returns the gateway's own listener.
  constexpr uint8_t kListening = 10;
  return reply.socket.idiag_state == kListening ? 0 : reply.socket.idiag_inode;
}

void AddChildren(pid_t process, std::vector<pid_t>& processes, ProcSearch& search) {
  const std::string tasks = "/proc/" + std::to_string(process) + "/task/";
  search.AnyEntry(tasks, [&](int /*folder*/, const char* thread) {
    const std::string children = ReadOrEmpty(tasks + thread + "/children");
    for (const llvm::StringRef word : llvm::split(children, ' ')) {
      if (pid_t child = 0; !word.getAsInteger(10, child) && search.Step())
        processes.push_back(child);
    }
    return false;
  });
}

}  // namespace

SocketOwners::SocketOwners(LiveRun& run, UniqueFd diagnosis, pid_t workload, Found found)
    : diagnosis_(std::move(diagnosis)), workload_(workload), found_(std::move(found)) {
  for (const std::unique_ptr<Service>& service : dynamic_cast<Session&>(run).services()) {
    if (guest_ == nullptr) guest_ = dynamic_cast<GuestSockets*>(service.get());
  }
  if (guest_ == nullptr) return;
  guest_->on_holder = [this](const SocketAnswer& answer) -> llvm::Error {
    if (asked_.erase(answer.ticket) == 0) return llvm::Error::success();
    return found_(answer.ticket, {answer.pid, answer.program});
  };
}

llvm::Error SocketOwners::Find(uint64_t ticket, const Flow& flow) {
  if (guest_ == nullptr) return found_(ticket, FindOnHost(flow));
  if (finished_ || asked_.size() >= kMaxGuestQuestions) return found_(ticket, {});
  asked_[ticket] = 0;
  return guest_->AskHolder(
      {ticket, flow.protocol == IPPROTO_UDP, flow.source.port(), flow.destination.port()});
}

llvm::Error SocketOwners::Tick() {
  for (auto& [ticket, age] : asked_) ++age;
  return GiveUp(kGuestPatienceTicks);
}

llvm::Error SocketOwners::Finish() {
  finished_ = true;
  return GiveUp(0);
}

llvm::Error SocketOwners::GiveUp(int min_age) {
  // Tickets rise, so the oldest question is the first.
  while (!asked_.empty() && asked_.begin()->second >= min_age) {
    CORDON_TRY(found_(asked_.extract(asked_.begin()).key(), {}));
  }
  return llvm::Error::success();
}

Owner SocketOwners::FindOnHost(const Flow& flow) {
  const uint32_t inode = InodeOf(diagnosis_.get(), flow);
  if (inode == 0) return {};
  ProcSearch search;
  if (latest_ == 0 || !search.Holds(latest_, inode)) {
    if (init_ == 0) {
      const std::string status = ReadOrEmpty("/proc/" + std::to_string(workload_) + "/status");
      llvm::StringRef(status).split("\nPPid:\t").second.consumeInteger(10, init_);
    }
    std::vector<pid_t> processes = {init_};
    for (size_t at = 0; at < processes.size(); ++at) AddChildren(processes[at], processes, search);
    // A child is likelier than the shell that started it.
    while (!processes.empty() && !search.Holds(processes.back(), inode)) processes.pop_back();
    if (processes.empty()) return {};
    latest_ = processes.back();
  }
  return {static_cast<uint64_t>(SandboxPidOf(latest_).value_or(0)), ProgramOf(latest_)};
}

}  // namespace cordon::enforcer
