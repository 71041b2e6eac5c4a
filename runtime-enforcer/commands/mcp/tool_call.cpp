#include "runtime-enforcer/commands/mcp/tool_call.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>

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

// `ends` become descriptors 0 to 3. None of them is a standard stream.
[[noreturn]] void BecomeChild(const ToolCall::Work& work, const std::array<UniqueFd, 4>& ends) {
  for (int fd = 0; fd <= kServerFd; ++fd) {
    if (::dup2(ends.at(fd).get(), fd) != fd) ::_exit(kExitCannotGoOn);
  }
  if (::fcntl(kServerFd, F_SETFD, FD_CLOEXEC) != 0 || ::close_range(kServerFd + 1, ~0U, 0) != 0)
    ::_exit(kExitCannotGoOn);
  ::signal(SIGPIPE, SIG_DFL);
  llvm::Expected<RunReport> report = work(kServerFd);
  ReportChannel(UniqueFd(kServerFd), 0)
      .Send(report ? *report : RunReport::Failed(llvm::toString(report.takeError())), kReplyLimit);
  ::_exit(0);
}

}  // namespace

void Excerpt::Append(std::string_view bytes) {
  total_ += bytes.size();
  const std::string_view first = bytes.substr(0, max_bytes_ / 2 - head_.size());
  head_ += first;
  tail_ += bytes.substr(first.size());
  const size_t room = max_bytes_ - max_bytes_ / 2;
  if (tail_.size() > room) tail_.erase(0, tail_.size() - room);
}

std::string Excerpt::Text() const {
  if (omitted() == 0) return head_ + tail_;
  return head_ + "\n[" + std::to_string(omitted()) + " bytes left out]\n" + tail_;
}

llvm::Expected<ToolCall> ToolCall::Start(const Work& work, OnCancel on_cancel, std::string input,
                                         size_t max_output_bytes) {
  SocketPair sockets = MakeSocketPair();
  if (!sockets.near) return SysError("create", "a socket");
  ToolCall call(ReportChannel(std::move(sockets.near), control::kMaxMessageBytes),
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
  call.pid_ = ::fork();
  if (call.pid_ < 0) return SysError("start", "a process for the call");
  if (call.pid_ == 0) BecomeChild(work, far);
  call.on_cancel_ = on_cancel;
  call.unsent_ = std::move(input);
  return call;
}

void ToolCall::AddWaits(std::vector<pollfd>& waits) const {
  waits.insert(waits.end(), {{child_.fd(), POLLIN},
                             {input_.get(), POLLOUT},
                             {output_.source.get(), POLLIN},
                             {errors_.source.get(), POLLIN}});
}

bool ToolCall::Capture::Read() {
  std::array<char, 64 << 10> buffer;
  const ssize_t size = source ? ::read(source.get(), buffer.data(), buffer.size()) : 0;
  if (size == 0) source.Reset();
  if (size > 0) excerpt.Append({buffer.data(), static_cast<size_t>(size)});
  return size > 0;
}

std::optional<RunReport> ToolCall::Advance() {
  if (input_) {
    const ssize_t written = ::write(input_.get(), unsent_.data(), unsent_.size());
    if (written >= 0 || errno != EAGAIN) unsent_.erase(0, written >= 0 ? written : unsent_.size());
    if (unsent_.empty()) input_.Reset();
  }
  output_.Read();
  errors_.Read();
  child_.Fill();
  std::optional<RunReport> reply = child_.Next();
  if (!reply && !child_.broken()) return std::nullopt;

  // The workload has gone, so what is left is in the pipes.
  for (Capture* const capture : {&output_, &errors_}) {
    for (int round = 0; round < kMaxLastReads && capture->Read(); ++round) {
    }
  }
  ::waitpid(pid_, nullptr, 0);
  if (!reply) return RunReport::Failed("the process that made the call was killed");
  return reply;
}

void ToolCall::Cancel() const {
  ::shutdown(child_.fd(), SHUT_WR);
  if (on_cancel_ == OnCancel::kKill) ::kill(pid_, SIGKILL);
}

std::unique_ptr<Service> MakeLeash(int server,
                                   std::optional<std::chrono::milliseconds> time_limit) {
  return std::make_unique<Leash>(server, time_limit);
}

}  // namespace cordon::enforcer
