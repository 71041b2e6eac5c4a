#include "runtime-enforcer/commands/serve/errand.h"

#include <memory>
#include <variant>

#include "runtime-enforcer/commands/serve/failure.h"
#include "runtime-enforcer/commands/serve/later.h"
#include "runtime-enforcer/os/channel.h"
#include "support/child_process.h"

namespace cordon::enforcer::serve {
namespace {

constexpr int kResultFd = 3;  // In the child.
constexpr size_t kMaxResultBytes = 16 << 20;

using ErrandResult = std::variant<Failure, std::string>;
using ErrandChannel = Channel<ErrandResult, ErrandResult>;

struct Errand {
  ChildProcess child;
  ErrandChannel channel;
};

}  // namespace

void RunErrand(EventLoop& loop, llvm::function_ref<llvm::Expected<std::string>()> work,
               std::function<void(llvm::Expected<std::string>)> done) {
  SocketPair pair = MakeSocketPair();
  if (!pair.near) return done(SysError("create", "a socket"));
  const auto body = [&] {
    llvm::Expected<std::string> result = work();
    ErrandChannel(UniqueFd(kResultFd), 0)
        .Send(result ? ErrandResult(*result) : Failure::Of(result.takeError()),
              RawChannel::kForever);
    return 0;
  };
  // It must not hold the monitors' channels, whose closing ends their runs.
  llvm::Expected<ChildProcess> child =
      ChildProcess::Fork(body, {.descriptors = {{STDIN_FILENO, ChildOptions::kDevNull},
                                                {STDOUT_FILENO, ChildOptions::kDevNull},
                                                {kResultFd, pair.far.get()}},
                                .close_others = true,
                                .keep_signals = true});
  if (!child) return done(child.takeError());
  const auto errand = std::make_shared<Errand>(
      Errand{std::move(*child), ErrandChannel(std::move(pair.near), kMaxResultBytes)});
  loop.Watch(errand->channel.fd(), POLLIN, Infallible([&loop, errand, done = std::move(done)] {
               errand->channel.Fill();
               if (!errand->channel.closed()) return;
               loop.Unwatch(errand->channel.fd());
               const ErrandResult result = errand->channel.Next().value_or(
                   Failure{Code::kFailed, "a child process of the server was killed"});
               const auto* const failure = std::get_if<Failure>(&result);
               if (failure != nullptr) return done(Refusal(failure->code, failure->message));
               done(std::get<std::string>(result));
             }));
}

}  // namespace cordon::enforcer::serve
