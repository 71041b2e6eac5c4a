#include "runtime-enforcer/commands/serve/launcher.h"

#include <array>
#include <csignal>

#include "runtime-enforcer/commands/serve/owner_protocol.h"
#include "runtime-enforcer/commands/serve/served_monitor.h"

namespace cordon::enforcer::serve {
namespace {

constexpr int kServerFd = 3;  // In the launcher.

// Each message is `true`, and comes with a monitor's end of its channel.
using LaunchChannel = Channel<bool, bool>;

int LaunchMonitors(RunRequest& request, const std::string& socket) {
  if (::setsid() < 0) return 1;
  // An ignored signal would be ignored in every call too.
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT}) ::signal(signal, SIG_DFL);
  struct sigaction reap = {};
  reap.sa_flags = SA_NOCLDWAIT;
  ::sigaction(SIGCHLD, &reap, nullptr);
  LaunchChannel server(UniqueFd(kServerFd), sizeof(bool));
  // A read ends at a message that has descriptors, so each request keeps its own.
  while (server.Await(RawChannel::kForever)) {
    std::vector<UniqueFd> channels = server.TakeDescriptors();
    if (channels.empty()) continue;
    llvm::Expected<ChildProcess> monitor = ChildProcess::Fork([&] {
      ::close(kServerFd);
      ::signal(SIGCHLD, SIG_DFL);
      MonitorServed(std::move(request), std::move(channels.front()), socket);
      return 0;
    });
    if (monitor) {
      monitor->Release();
    } else {
      owner::MonitorEnd(std::move(channels.front()), 0)
          .Send(RunReport::Failed(llvm::toString(monitor.takeError())));
    }
  }
  return 0;
}

}  // namespace

llvm::Expected<Launcher> Launcher::Start(RunRequest& request, const std::string& socket) {
  SocketPair pair = MakeSocketPair();
  if (!pair.near) return SysError("create", "a socket");
  const ChildOptions options{.descriptors = {{STDIN_FILENO, ChildOptions::kDevNull},
                                             {STDOUT_FILENO, ChildOptions::kDevNull},
                                             {STDERR_FILENO, ChildOptions::kDevNull},
                                             {kServerFd, pair.far.get()}},
                             .close_others = true};
  CORDON_ASSIGN(ChildProcess process,
                ChildProcess::Fork([&] { return LaunchMonitors(request, socket); }, options));
  return Launcher(std::move(process), std::move(pair.near));
}

llvm::Expected<UniqueFd> Launcher::Launch() const {
  SocketPair pair = MakeSocketPair();
  if (!pair.near) return SysError("create", "a sandbox's channel");
  const std::string message = Pack(uint32_t{sizeof(bool)}, true);
  if (SendWithDescriptors(socket_.get(), message, std::array{pair.far.get()}) < 0)
    return SysError("reach", "the process that starts sandboxes");
  return std::move(pair.near);
}

}  // namespace cordon::enforcer::serve
