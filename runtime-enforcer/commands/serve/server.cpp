#include "runtime-enforcer/commands/serve/server.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <csignal>
#include <cstdio>
#include <map>

#include "runtime-enforcer/commands/calls/detach.h"
#include "runtime-enforcer/commands/serve/client.h"
#include "runtime-enforcer/commands/serve/server_socket.h"
#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/services/overlay/overlay_service.h"
#include "support/scope_exit.h"

namespace cordon::enforcer::serve {
namespace {

constexpr std::chrono::seconds kAcceptRetryDelay{1};

// Each sandbox takes a descriptor, and each call a few. The launcher was forked earlier, so the
// workloads keep the caller's limit.
void RaiseDescriptorLimit() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
}

llvm::Expected<UniqueFd> CatchEndingSignals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    if (struct sigaction now; ::sigaction(signal, nullptr, &now) == 0 && now.sa_handler != SIG_IGN)
      ::sigaddset(&signals, signal);
  }
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  UniqueFd caught(::signalfd(-1, &signals, SFD_CLOEXEC));
  if (!caught) return SysError("create", "a signalfd");
  return caught;
}

class Server {
 public:
  Server(const RunRequest& request, const ServeOptions& options, const Launcher& launcher,
         ServerSocket& socket)
      : launcher_(launcher),
        socket_(socket),
        pool_(loop_, launcher, options.pool),
        shared_{loop_, pool_, request, options} {}

  llvm::Error Run() {
    CORDON_ASSIGN(const UniqueFd signals, CatchEndingSignals());
    loop_.Watch(signals.get(), POLLIN, Infallible([this, fd = signals.get()] {
                  loop_.Unwatch(fd);
                  Close();
                }));
    bool lost_launcher = false;
    loop_.Watch(launcher_.pidfd(), POLLIN, Infallible([&] {
                  loop_.Unwatch(launcher_.pidfd());
                  lost_launcher = true;
                  Close();
                }));
    CORDON_TRY(socket_.fd() >= 0 ? Listen() : AddStandardStreams());
    while (socket_.fd() >= 0 || !clients_.empty() || !pool_.is_empty()) CORDON_TRY(loop_.RunOnce());
    return lost_launcher ? MakeError("the process that starts sandboxes was killed")
                         : llvm::Error::success();
  }

 private:
  llvm::Error AddStandardStreams() {
    UniqueFd input(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    UniqueFd output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    if (!input || !output) return SysError("use", "the standard streams");
    Add({std::move(input), std::move(output), ::getuid(), ::getppid()});
    return llvm::Error::success();
  }

  llvm::Error Listen() {
    WatchSocket();
    return WriteToCaller(STDOUT_FILENO, "ready\n", "standard output");
  }

  void WatchSocket() {
    loop_.Watch(socket_.fd(), POLLIN, Infallible([this] {
                  llvm::Expected<std::optional<Client::Peer>> peer = socket_.Accept();
                  if (peer && *peer) Add(std::move(**peer));
                  if (peer) return;
                  // Out of descriptors, most likely. The client waits in the socket's queue.
                  std::fprintf(stderr, "cordon: warning: %s\n",
                               llvm::toString(peer.takeError()).c_str());
                  loop_.Unwatch(socket_.fd());
                  accept_retry_.Set(kAcceptRetryDelay, [this] { WatchSocket(); });
                }));
  }

  void Add(Client::Peer peer) {
    const uint64_t number = ++last_client_;
    clients_.try_emplace(number, shared_, std::move(peer), [this, number] {
      clients_.erase(number);
      if (socket_.fd() < 0) pool_.Close();
    });
  }

  void Close() {
    loop_.Unwatch(socket_.fd());
    socket_.Close();
    pool_.Close();
    for (auto& [number, client] : clients_) client.Close();
  }

  const Launcher& launcher_;
  ServerSocket& socket_;
  EventLoop loop_;
  Pool pool_;
  Shared shared_;
  Alarm accept_retry_{loop_};
  std::map<uint64_t, Client> clients_;
  uint64_t last_client_ = 0;
};

}  // namespace

llvm::Error CheckServable(RunRequest& request, const ServeOptions& options) {
  CORDON_TRY(CheckStandardStreams());
  CORDON_TRY(CheckDetachable(request));
  if (options.pool > 0 && !request.continues.empty())
    return MakeError(
        "only one sandbox can continue a run's changes, so --continue takes no --pool");
  return CheckContinuable(*request.admitted.loaded.policy, request.continues);
}

llvm::Error Serve(RunRequest request, const ServeOptions& options) {
  ::signal(SIGPIPE, SIG_IGN);
  ServerSocket socket;
  if (!options.socket.empty()) CORDON_TRY(socket.Open(options.socket));
  CORDON_ASSIGN(const Launcher launcher, Launcher::Start(request, socket.real_path()));
  RaiseDescriptorLimit();
  // The flag is shared with whoever else has this stream, such as a shell's terminal.
  const int flags = ::fcntl(STDOUT_FILENO, F_GETFL);
  const ScopeExit restore([flags] { ::fcntl(STDOUT_FILENO, F_SETFL, flags); });
  if (options.socket.empty()) ::fcntl(STDOUT_FILENO, F_SETFL, flags | O_NONBLOCK);
  return Server(request, options, launcher, socket).Run();
}

}  // namespace cordon::enforcer::serve
