#include "runtime-enforcer/commands/serve/client.h"

#include <sys/syscall.h>

#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/commands/serve/call_task.h"
#include "runtime-enforcer/commands/serve/errand.h"
#include "support/accounts.h"
#include "support/text.h"

namespace cordon::enforcer::serve {
namespace {

// A client that has ended its input gets this long to read its last replies.
constexpr std::chrono::milliseconds kFlushPeriod{10};
constexpr int kFlushTries = 200;

std::string NameOf(const Client::Peer& peer) {
  const std::string user = LocalAccount(peer.uid).value_or(Account()).name;
  return "a client of cordon serve (" + (user.empty() ? "" : Printable(user) + ", ") + "uid " +
         std::to_string(peer.uid) + ", pid " + std::to_string(peer.pid) + ")";
}

}  // namespace

Client::Client(Shared& shared, Peer peer, std::function<void()> gone)
    : shared_(shared),
      pid_(peer.pid),
      gone_(std::move(gone)),
      connection_(shared.loop, std::move(peer.input), std::move(peer.output),
                  {.request = [this](Request::Body& body, Reply reply) { OnRequest(body, reply); },
                   .answered =
                       [this](uint64_t id) {
                         tasks_.OnAnswered(id);
                         ClearUp();
                       },
                   .closed = [this] { OnClosed(); }}),
      sandboxes_(shared, connection_, tasks_, NameOf(peer), [this] { ClearUp(); }) {}

Client::~Client() { shared_.loop.Unwatch(process_.get()); }

void Client::OnRequest(Request::Body& body, Reply reply) {
  const auto handle = [&]<typename Operation>(Operation& operation) -> llvm::Error {
    constexpr bool kIsOpening =
        std::is_same_v<Operation, op::Hello> || std::is_same_v<Operation, Failure>;
    if (!is_greeted_ && !kIsOpening)
      return Refusal(Code::kBadRequest, "the first request must be `hello`");
    if constexpr (requires { sandboxes_.On(operation, reply); }) {
      return sandboxes_.On(operation, reply);
    } else {
      return On(operation, reply);
    }
  };
  if (llvm::Error error = std::visit(handle, body)) reply.Fail(std::move(error));
}

void Client::OnClosed() {
  shared_.loop.Unwatch(process_.get());
  sandboxes_.StopAll();
  tasks_.CancelAll();
  ClearUp();
}

// Each callback that refers to this client belongs to an unanswered request, or to a sandbox or a
// snapshot that is on its way out.
void Client::ClearUp() {
  if (!connection_.is_closed() || connection_.unanswered() > 0 || sandboxes_.size() > 0 ||
      sandboxes_.is_clearing() || std::exchange(is_cleared_, true)) {
    return;
  }
  sandboxes_.RemoveSnapshots([this] { AwaitFlush(kFlushTries); });
}

void Client::AwaitFlush(int tries_left) {
  if (connection_.unsent_bytes() == 0 || tries_left == 0) return Later(shared_.loop, gone_);
  flush_.Set(kFlushPeriod, [this, tries_left] { AwaitFlush(tries_left - 1); });
}

llvm::Error Client::On(const Failure& failure, Reply reply) {
  reply.Fail(failure);
  return llvm::Error::success();
}

llvm::Error Client::On(const op::Hello& hello, Reply reply) {
  if (std::exchange(is_greeted_, true))
    return Refusal(Code::kBadRequest, "`hello` was already sent");
  if (hello.ends_with_process && pid_ > 0) {
    process_.Reset(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0)));
    if (!process_ && errno == ESRCH) Close();
    shared_.loop.Watch(process_.get(), POLLIN, Infallible([this] { Close(); }));
  }
  const RunRequest& request = shared_.request;
  const Policy& policy = *request.admitted.loaded.policy;
  Members result;
  audit::JsonWriter json = result.json();
  json.Number("version", kProtocolVersion).String("cordon", CORDON_VERSION);
  json.String("policy", policy.name);
  json.String("isolation", IsolationName(request.isolation.value_or(policy.isolation.value)));
  reply.Succeed(result);
  return llvm::Error::success();
}

llvm::Error Client::On(op::Status /*status*/, Reply reply) const {
  Members result;
  result.json()
      .Number("pooled", static_cast<int64_t>(shared_.pool.ready()))
      .Number("sandboxes", static_cast<int64_t>(sandboxes_.size()));
  reply.Succeed(result);
  return llvm::Error::success();
}

llvm::Error Client::On(op::Run& run, Reply reply) {
  llvm::Expected<ClientSandboxes::Entry&> entry = sandboxes_.FindLive(run.sandbox);
  if (entry) tasks_.Start(MakeTask(shared_.loop, reply, entry->sandbox, std::move(run)));
  return entry.takeError();
}

llvm::Error Client::On(op::RunCode& run, Reply reply) {
  llvm::Expected<ClientSandboxes::Entry&> entry = sandboxes_.FindLive(run.sandbox);
  if (entry) tasks_.Start(entry->interpreter->MakeTask(reply, std::move(run)));
  return entry.takeError();
}

llvm::Error Client::On(op::File& file, Reply reply) {
  const ServeOptions& options = shared_.options;
  if (std::holds_alternative<files::Copy>(file.operation) && !options.socket.empty() &&
      !options.allows_copy) {
    return Refusal(Code::kForbidden,
                   "a socket's clients may name the host's files only under --allow-copy");
  }
  llvm::Expected<ClientSandboxes::Entry&> entry = sandboxes_.FindLive(file.sandbox);
  if (entry) tasks_.Start(MakeTask(shared_.loop, reply, entry->sandbox, std::move(file)));
  return entry.takeError();
}

llvm::Error Client::On(const op::Input& input, Reply reply) {
  llvm::Expected<Task&> task = tasks_.Find(input.request);
  if (task) task->Input(input, reply);
  return task.takeError();
}

llvm::Error Client::On(const op::Ack& ack, Reply reply) {
  llvm::Expected<Task&> task = tasks_.Find(ack.request);
  if (!task) return task.takeError();
  task->Ack(ack.count);
  reply.Succeed();
  return llvm::Error::success();
}

llvm::Error Client::On(const op::Signal& signal, Reply reply) {
  if (signal.request != 0) {
    llvm::Expected<Task&> task = tasks_.Find(signal.request);
    CORDON_TRY(task ? task->Signal(signal.number) : task.takeError());
    reply.Succeed();
    return llvm::Error::success();
  }
  llvm::Expected<ClientSandboxes::Entry&> entry = sandboxes_.FindLive(signal.sandbox);
  if (!entry) return entry.takeError();
  const auto send = [&]() -> llvm::Expected<std::string> {
    if (llvm::Error error = SignalCall(entry->sandbox->run(), signal.call, signal.number))
      return Refusal(Code::kNotFound, llvm::toString(std::move(error)));
    return "";
  };
  RunErrand(shared_.loop, send, [reply](llvm::Expected<std::string> sent) {
    if (!sent) return reply.Fail(sent.takeError());
    reply.Succeed();
  });
  return llvm::Error::success();
}

llvm::Error Client::On(const op::Resize& resize, Reply reply) {
  llvm::Expected<Task&> task = tasks_.Find(resize.request);
  CORDON_TRY(task ? task->Resize(resize.size) : task.takeError());
  reply.Succeed();
  return llvm::Error::success();
}

llvm::Error Client::On(const op::Cancel& cancel, Reply reply) {
  llvm::Expected<Task&> task = tasks_.Find(cancel.request);
  if (!task) return task.takeError();
  task->Cancel();
  reply.Succeed();
  return llvm::Error::success();
}

llvm::Error Client::On(const op::Resolve& resolve, Reply reply) {
  llvm::Expected<ClientSandboxes::Entry&> entry = sandboxes_.FindLive(resolve.sandbox);
  if (!entry) return entry.takeError();
  if (!entry->traits.approvals)
    return Refusal(Code::kForbidden, "the sandbox was created without `approvals`");
  entry->sandbox->Ask(owner::Resolve{resolve.question, resolve.answer},
                      [reply](const std::optional<owner::Done>& done) {
                        if (done && done->ok) return reply.Succeed();
                        reply.Fail({Code::kNotFound, "the question no longer waits"});
                      });
  return llvm::Error::success();
}

}  // namespace cordon::enforcer::serve
