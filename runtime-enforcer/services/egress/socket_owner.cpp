#include "runtime-enforcer/services/egress/socket_owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <memory>
#include <vector>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/process_info.h"
#include "runtime-enforcer/os/netlink.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr int kGuestPatienceTicks = 2;
constexpr size_t kMaxGuestQuestions = 1024;
constexpr int kHurriedSteps = 512;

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

std::string DestinationOf(const Flow& flow) {
  return Endpoint{.address = flow.destination.address(), .port = flow.destination.port()}
      .ToString();
}

}  // namespace

SocketOwners::SocketOwners(LiveRun& run, UniqueFd diagnosis, pid_t workload, bool is_machine,
                           Found found)
    : run_(run),
      diagnosis_(std::move(diagnosis)),
      workload_(workload),
      is_machine_(is_machine),
      found_(std::move(found)),
      guest_(FindService<GuestSockets>(run)) {
  if (guest_ == nullptr) return;
  guest_->on_holder = [this](const SocketAnswer& answer) -> llvm::Error {
    const auto asked = asked_.extract(answer.ticket);
    if (asked.empty()) return llvm::Error::success();
    return Answer(answer.ticket, asked.mapped().flow, {answer.pid, answer.program, answer.call});
  };
}

Owner SocketOwners::Infer(const Flow& flow) const {
  // A datagram needs no connect.
  const Caller caller =
      flow.protocol == IPPROTO_TCP ? connects_.CallerOf(DestinationOf(flow)) : Caller();
  if (caller.call != 0)
    return {static_cast<uint64_t>(std::max(caller.pid.value_or(0), 0)), caller.program,
            caller.call};
  // A machine's packet may arrive after the news that its process has gone.
  return {.call = is_machine_ ? 0 : SoleCallOf(run_)};
}

llvm::Error SocketOwners::Answer(uint64_t ticket, const Flow& flow, Owner owner) {
  if (owner.call == 0) {
    Owner inferred = Infer(flow);
    if (inferred.call != 0) owner = std::move(inferred);
  }
  if (owner.call != 0 && flow.protocol == IPPROTO_TCP)
    connects_.Remove(DestinationOf(flow), owner.call);
  return found_(ticket, std::move(owner));
}

llvm::Error SocketOwners::Find(uint64_t ticket, const Flow& flow, bool is_hurried) {
  if (is_hurried && Infer(flow).call != 0) return Answer(ticket, flow, {});
  if (guest_ == nullptr)
    return Answer(ticket, flow,
                  FindOnHost(flow, is_hurried ? ProcSearch(kHurriedSteps) : ProcSearch()));
  if (finished_ || asked_.size() >= kMaxGuestQuestions) return Answer(ticket, flow, {});
  asked_[ticket] = {flow};
  return guest_->AskHolder(
      {ticket, flow.protocol == IPPROTO_UDP, flow.source.port(), flow.destination.port()});
}

llvm::Error SocketOwners::Tick() {
  for (auto& [ticket, asked] : asked_) ++asked.ticks;
  return GiveUp(kGuestPatienceTicks);
}

llvm::Error SocketOwners::Finish() {
  finished_ = true;
  return GiveUp(0);
}

llvm::Error SocketOwners::GiveUp(int min_age) {
  // Tickets rise, so the oldest question is the first.
  while (!asked_.empty() && asked_.begin()->second.ticks >= min_age) {
    const auto asked = asked_.extract(asked_.begin());
    CORDON_TRY(Answer(asked.key(), asked.mapped().flow, {}));
  }
  return llvm::Error::success();
}

Owner SocketOwners::FindOnHost(const Flow& flow, ProcSearch search) {
  const uint32_t inode = InodeOf(diagnosis_.get(), flow);
  if (inode == 0) return {};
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
  return {static_cast<uint64_t>(SandboxPidOf(latest_).value_or(0)), ProgramOf(latest_),
          CallOf(latest_)};
}

}  // namespace cordon::enforcer
