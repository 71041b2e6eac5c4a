#include "runtime-enforcer/inside/microvm_init/network.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <sched.h>
#include <sys/socket.h>

#include <chrono>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/os/netlink.h"
#include "support/files.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon::guest {
namespace {

constexpr const char* kCard = "eth0";

UniqueFd RouteSocket() {
  return UniqueFd(::socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE));
}

// The table's fifth column is the unacknowledged bytes, a colon, and the unread bytes.
bool HasUnsentBytes() {
  const std::string table = ToOptional(ReadFile("/proc/self/net/tcp", 1 << 24)).value_or("");
  return llvm::any_of(llvm::split(table, '\n'), [](llvm::StringRef line) {
    llvm::SmallVector<llvm::StringRef> columns;
    llvm::SplitString(line, columns);
    return columns.size() > 4 && columns[4].contains(':') && !StartsWith(columns[4], "00000000:");
  });
}

}  // namespace

void AwaitUnsentBytes() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  while (HasUnsentBytes() && std::chrono::steady_clock::now() < deadline) ::usleep(5000);
}

llvm::Error GiveNetworkCard(pid_t workload, std::span<const enforcer::LoopbackRoute> routes) {
  const std::string path = "/proc/" + std::to_string(workload) + "/ns/net";
  const UniqueFd network(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!network) return SysError("open", path);
  enforcer::NetlinkBatch batch;
  batch.Begin(RTM_SETLINK, 0, enforcer::BytesOf(ifinfomsg{}));
  batch.PutText(IFLA_IFNAME, kCard);
  batch.Put(IFLA_NET_NS_FD, enforcer::BytesOf(network.get()));
  if (const int error = batch.Send(RouteSocket().get()); error != 0)
    return SysError("move the guest's interface", kCard, error);
  if (::setns(network.get(), CLONE_NEWNET) != 0) return SysError("enter", path);
  return enforcer::ConfigureGuest(RouteSocket().get(), kCard, routes);
}

}  // namespace cordon::guest
