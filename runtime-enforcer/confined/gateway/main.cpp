// The gateway's process. It learns about the run from the monitor's first message, gathers what it
// needs from the host, confines itself, and serves. It has none of the monitor's memory.
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "runtime-enforcer/confined/gateway/filter.h"
#include "runtime-enforcer/confined/gateway/gateway.h"
#include "runtime-enforcer/confined/gateway/secrets/secrets.h"
#include "runtime-enforcer/os/confine.h"
#include "runtime-enforcer/os/helper_program.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxConnections = 4096;

// Each connection takes two descriptors, and more while it tries several addresses.
size_t MakeRoomForConnections() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::min<rlim_t>(files.rlim_max, 4 * kMaxConnections);
  ::setrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(kMaxConnections, files.rlim_cur / 3);
}

llvm::Error Serve(MonitorLink& monitor, int channel) {
  CORDON_ASSIGN(gateway::Start start, monitor.AwaitStart());
  const NetworkRules& rules = start.rules;
  std::unique_ptr<SocketMaker> socket_maker;
  if (!rules.published.empty()) {
    CORDON_ASSIGN(socket_maker, SocketMaker::Fork());
  }
  // Read the secrets while we still have the caller's terminal and descriptors, which a secret's
  // source may use.
  Secrets secrets(rules.secrets, [&](Report report) { monitor.Tell(std::move(report)); });
  CORDON_TRY(secrets.Read(start.secrets, start.seed));
  std::vector<int> kept = secrets.Descriptors();
  kept.insert(kept.end(), {channel, start.authorities});
  if (socket_maker) kept.push_back(socket_maker->channel());
  KeepOnlyDescriptors(std::move(kept));
  ::setsid();
  std::signal(SIGPIPE, SIG_IGN);
  const size_t max_connections = MakeRoomForConnections();
  CORDON_ASSIGN(std::vector<PublishedPort> published,
                ListenOnHost(rules.published, start.host_ports));
  CORDON_ASSIGN(Proxies proxies, Proxies::Read([](const char* name) { return std::getenv(name); }));
  // A proxy may quote a request, in an error page or for TRACE, with the padding escaped.
  if (const Proxy* const proxy = proxies.plain(); proxy != nullptr) {
    const auto [scheme, word] = llvm::StringRef(proxy->authorization).split(' ');
    if (!secrets.AlsoMask(word.rtrim('='))) secrets.AlsoMask(proxy->authorization);
  }
  Resolver resolver;
  CORDON_TRY(resolver.Start());
  GatewayContext context{monitor, resolver, rules, secrets, std::move(proxies)};
  if (gateway::OpensTls(rules)) {
    CORDON_ASSIGN(context.tls, Tls::Make(UniqueFd(start.authorities)));
  }
  // Buffers of a few hundred KiB come and go with each read, and should stay in the heap.
  ::mallopt(M_MMAP_THRESHOLD, 4 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 4 << 20);
  StartLoop();
  CORDON_TRY(ConfineSelf({"the gateway", {"/etc/hosts"}, GatewayFilter()}));
  gateway::Ready ready{context.tls ? context.tls->AuthorityPem() : "", secrets.StandIns()};
  for (const PublishedPort& each : published) ready.host_ports[each.port.value] = each.host_port;
  monitor.Send(ready);
  Gateway(context, std::move(published), std::move(socket_maker), max_connections).Run();
  secrets.Stop();
  monitor.Send(gateway::Done{});
  ::_exit(0);
}

}  // namespace
}  // namespace cordon::enforcer

int main(int argc, char** argv) {
  using namespace cordon::enforcer;
  cordon::UniqueFd channel = SocketToStarter({argv, argv + argc});
  // If the monitor died before this, the first use of the channel ends the process.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_NAME, "cordon-gateway");
  const int fd = channel.get();
  MonitorLink monitor(std::move(channel));
  try {
    monitor.Send(gateway::Failed{llvm::toString(Serve(monitor, fd))});
  } catch (const std::exception& error) {
    monitor.Send(gateway::Failed{error.what()});
  }
  ::_exit(1);
}
