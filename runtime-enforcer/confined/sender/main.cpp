// Delivers a run's alerts and checkpoints to one sink. It has a session of its own, so it outlasts
// Ctrl-C. If the monitor dies, it still delivers the message that it has, which may explain the
// death.
#include <sys/prctl.h>

#include <csignal>

#include "runtime-enforcer/confined/sender/deliver.h"
#include "runtime-enforcer/confined/sender/hide_store.h"
#include "runtime-enforcer/os/helper_program.h"

namespace cordon::enforcer {
namespace {

void Serve(sender::SenderEnd monitor) {
  const auto answer = [&](llvm::Error error) {
    sender::Answer reply;
    if (error) reply.problem = llvm::toString(std::move(error)).substr(0, sender::kMaxProblemBytes);
    monitor.Send(reply, RawChannel::kForever);
    return !reply.problem;
  };
  const std::optional<sender::ToSender> first = monitor.Await(RawChannel::kForever);
  const auto* const start = first ? std::get_if<sender::Start>(&*first) : nullptr;
  if (start == nullptr) return;
  llvm::Error error = HideStore(start->store);
  if (!answer(error ? std::move(error) : CheckSink(start->sink))) return;
  while (const std::optional<sender::ToSender> next = monitor.Await(RawChannel::kForever)) {
    if (const auto* const message = std::get_if<SinkMessage>(&*next))
      answer(Deliver(start->sink, *message));
  }
}

}  // namespace
}  // namespace cordon::enforcer

int main(int argc, char** argv) {
  using namespace cordon::enforcer;
  cordon::UniqueFd socket = SocketToStarter({argv, argv + argc});
  ::prctl(PR_SET_NAME, "cordon-sink");
  std::signal(SIGPIPE, SIG_IGN);
  Serve({std::move(socket), 2 * sender::kMaxMessageBytes});
  // This also kills whatever a sink's command has left running.
  if (::getsid(0) == ::getpid()) ::kill(0, SIGKILL);
}
