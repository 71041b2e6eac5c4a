#include "runtime-enforcer/services/egress/socket_owner.h"

#include <dirent.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <array>
#include <memory>
#include <vector>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/monitor/process_info.h"
#include "runtime-enforcer/os/netlink.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

// Entries of /proc that one search may look at, so that the workload cannot hold up the monitor.
constexpr int kMaxSteps = 4096;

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

// Whether `test` holds for some entry of the folder.
bool AnyEntry(const std::string& folder, int& steps, auto test) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  while (listing && --steps > 0) {
    const dirent* const entry = ::readdir(listing.get());
    if (entry == nullptr) break;
    if (entry->d_name[0] != '.' && test(::dirfd(listing.get()), entry->d_name)) return true;
  }
  return false;
}

bool Holds(pid_t process, const std::string& link, int& steps) {
  return AnyEntry("/proc/" + std::to_string(process) + "/fd", steps,
                  [&](int folder, const char* name) {
                    std::array<char, 32> text;
                    const ssize_t size = ::readlinkat(folder, name, text.data(), text.size());
                    return size > 0 && link == std::string_view(text.data(), size);
                  });
}

void AddChildren(pid_t process, std::vector<pid_t>& processes, int& steps) {
  const std::string tasks = "/proc/" + std::to_string(process) + "/task/";
  AnyEntry(tasks, steps, [&](int /*folder*/, const char* thread) {
    const std::string children = ReadOrEmpty(tasks + thread + "/children");
    for (const llvm::StringRef word : llvm::split(children, ' ')) {
      if (pid_t child = 0; !word.getAsInteger(10, child) && --steps > 0) processes.push_back(child);
    }
    return false;
  });
}

}  // namespace

SocketOwners::SocketOwners(UniqueFd diagnosis, pid_t workload)
    : diagnosis_(std::move(diagnosis)), workload_(workload) {}

Owner SocketOwners::Find(const Flow& flow) {
  const uint32_t inode = InodeOf(diagnosis_.get(), flow);
  if (inode == 0) return {};
  const std::string link = "socket:[" + std::to_string(inode) + "]";
  int steps = kMaxSteps;
  if (latest_ == 0 || !Holds(latest_, link, steps)) {
    if (init_ == 0) {
      const std::string status = ReadOrEmpty("/proc/" + std::to_string(workload_) + "/status");
      llvm::StringRef(status).split("\nPPid:\t").second.consumeInteger(10, init_);
    }
    std::vector<pid_t> processes = {init_};
    for (size_t at = 0; at < processes.size(); ++at) AddChildren(processes[at], processes, steps);
    // A child is likelier than the shell that started it.
    while (!processes.empty() && !Holds(processes.back(), link, steps)) processes.pop_back();
    if (processes.empty()) return {};
    latest_ = processes.back();
  }
  return {static_cast<uint64_t>(SandboxPidOf(latest_).value_or(0)), ProgramOf(latest_)};
}

}  // namespace cordon::enforcer
