#include "runtime-enforcer/commands/mcp/tool_call.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/protocols/control_protocol.h"
#include "support/quantity.h"

namespace cordon::enforcer {
namespace {

constexpr int kServerFd = 3;  // In the child.
constexpr int kMaxLastReads = 64;
constexpr std::chrono::seconds kReplyLimit{30};

class Leash : public Service {
 public:
  Leash(int server, std::optional<std::chrono::milliseconds> time_limit)
      : server_(server), time_limit_(time_limit) {}

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    level_ = job.level;
    start_ = &setup.start;
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    run.Watch(server_, POLLIN, [this] {
      run_->Unwatch(server_);
      run_->End({audit::OutcomeKind::kStopped, 128 + SIGKILL, SIGKILL, "its caller went away"});
      return llvm::Error::success();
    });
    return llvm::Error::success();
  }

  llvm::Error OnWorkloadReady(pid_t /*process*/) override {
    // A runtime has yet to boot, and only the command's own event tells when it has.
    if (!TraitsOf(level_).has_own_kernel || std::ranges::count(start_->observed, "exec") == 0)
      StartClock();
    return llvm::Error::success();
  }

  llvm::Error OnEvent(const audit::Event& event) override {
    if (event.kind == audit::EventKind::kExec) StartClock();
    return llvm::Error::success();
  }

 private:
  void StartClock() {
    const std::optional<std::chrono::milliseconds> limit = std::exchange(time_limit_, {});
    if (!limit) return;
    run_->Every(*limit, [run = run_, text = DurationText(*limit)] {
      run->End({audit::OutcomeKind::kTimeLimit,
                kExitTimeLimit,
                {},
                "the call reached its time limit of " + text + " and was ended"});
      return llvm::Error::success();
    });
  }

  Isolation level_ = Isolation::kNamespace;
  const audit::RunStart* start_ = nullptr;
  int server_;
  std::optional<std::chrono::milliseconds> time_limit_;
  LiveRun* run_ = nullptr;
};

int DoWork(const ToolCall::Work& work) {
  if (::fcntl(kServerFd, F_SETFD, FD_CLOEXEC) != 0) return kExitCannotGoOn;
  llvm::Expected<RunReport> report = work(kServerFd);
  ReportChannel(UniqueFd(kServerFd), 0)
      .Send(report ? *report : RunReport::Failed(llvm::toString(report.takeError())), kReplyLimit);
  return 0;
}

}  // namespace

std::string Excerpt::Text() const {
  const std::string gap = "\n[" + std::to_string(omitted()) + " bytes left out]\n";
  return std::string(head()).append(omitted() == 0 ? "" : gap).append(tail());
}

llvm::Expected<ToolCall> ToolCall::Start(EventLoop& loop, const Work& work, std::string input,
                                         size_t max_output_bytes) {
  SocketPair sockets = MakeSocketPair();
  if (!sockets.near) return SysError("create", "a socket");
  ToolCall call(loop, ReportChannel(std::move(sockets.near), control::kMaxMessageBytes),
                max_output_bytes);
  std::array<UniqueFd, 4> far;
  far.back() = std::move(sockets.far);
  const std::array near = {&call.input_, &call.output_.source, &call.errors_.source};
  for (size_t stream = 0; stream < near.size(); ++stream) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return SysError("create", "a pipe");
    near.at(stream)->Reset(ends[stream == STDIN_FILENO ? 1 : 0]);
    far.at(stream).Reset(ends[stream == STDIN_FILENO ? 0 : 1]);
    if (::fcntl(near.at(stream)->get(), F_SETFL, O_NONBLOCK) != 0)
      return SysError("create", "a pipe");
  }
  ChildOptions options{.close_others = true};
  for (int fd = 0; fd <= kServerFd; ++fd) options.descriptors[fd] = far.at(fd).get();
  CORDON_ASSIGN(call.process_, ChildProcess::Fork([&] { return DoWork(work); }, options));
  call.unsent_ = std::move(input);
  const auto wake = [] { return llvm::Error::success(); };
  loop.Watch(call.input_.get(), POLLOUT, wake);
  for (const int fd : {call.child_.fd(), call.output_.source.get(), call.errors_.source.get()})
    loop.Watch(fd, POLLIN, wake);
  return call;
}

void ToolCall::Close(UniqueFd& pipe) {
  loop_->Unwatch(pipe.get());
  pipe.Reset();
}

bool ToolCall::Read(Capture& capture) {
  auto& [source, excerpt] = capture;
  std::array<char, 64 << 10> buffer;
  const ssize_t size = source ? ::read(source.get(), buffer.data(), buffer.size()) : 0;
  if (size == 0 && source) Close(source);
  if (size > 0) excerpt.Append({buffer.data(), static_cast<size_t>(size)});
  return size > 0;
}

std::optional<RunReport> ToolCall::Advance() {
  if (input_) {
    const ssize_t written = ::write(input_.get(), unsent_.data(), unsent_.size());
    if (written >= 0 || errno != EAGAIN) unsent_.erase(0, written >= 0 ? written : unsent_.size());
    if (unsent_.empty()) Close(input_);
  }
  Read(output_);
  Read(errors_);
  child_.Fill();
  std::optional<RunReport> reply;
  while (std::optional<ChildNews> news = child_.Next()) {
    if (auto* const run = std::get_if<std::string>(&*news)) ready_run_ = std::move(*run);
    if (auto* const report = std::get_if<RunReport>(&*news)) reply = std::move(*report);
  }
  if (!reply && !child_.broken()) return std::nullopt;

  // The workload has gone, so what is left is in the pipes.
  for (Capture* const capture : {&output_, &errors_}) {
    for (int round = 0; round < kMaxLastReads && Read(*capture); ++round) {
    }
    Close(capture->source);
  }
  Close(input_);
  loop_->Unwatch(child_.fd());
  llvm::consumeError(process_->Wait().takeError());
  if (!reply) return RunReport::Failed("the process that made the call was killed");
  return reply;
}

llvm::Error ToolCall::SayReady(const std::string& run) {
  ReportChannel server(UniqueFd(::fcntl(kServerFd, F_DUPFD_CLOEXEC, 0)), 0);
  return server.Send(run, kReplyLimit) ? llvm::Error::success() : MakeError("the server went away");
}

// The monitor must live to write its record.
void ToolCall::Cancel() const { ::shutdown(child_.fd(), SHUT_WR); }

std::unique_ptr<Service> MakeLeash(int server,
                                   std::optional<std::chrono::milliseconds> time_limit) {
  return std::make_unique<Leash>(server, time_limit);
}

}  // namespace cordon::enforcer
