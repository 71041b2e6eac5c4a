#include "runtime-enforcer/commands/calls/call_client.h"

#include <algorithm>

#include <llvm/Support/FileSystem.h>

#include "runtime-enforcer/commands/calls/call_pipes.h"
#include "runtime-enforcer/commands/calls/caller_protocol.h"
#include "runtime-enforcer/monitor/screen/output_filter.h"
#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "runtime-enforcer/services/control/control_client.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

llvm::Expected<std::string> Choose(const LiveRuns& runs, const std::string& word) {
  llvm::Expected<std::string> run = runs.Choose(word);
  const bool is_ambiguous =
      !word.empty() &&
      std::ranges::any_of(runs.ids(), [&](const std::string& id) { return id.starts_with(word); });
  if (run || is_ambiguous) return run;
  llvm::consumeError(run.takeError());
  return MakeError(
      "no detached sandbox is running as " + Quoted(word) +
      "; `cordon run --detach` starts one, and `cordon audit runs` says how one ended");
}

// Whether more may follow.
bool QueueInput(caller::CallerEnd& channel) {
  std::string chunk(calls::kChunkBytes, '\0');
  const ssize_t size = ::read(STDIN_FILENO, chunk.data(), chunk.size());
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return true;
  chunk.resize(std::max<ssize_t>(size, 0));
  channel.Queue(calls::Input{std::move(chunk)});
  return size > 0;
}

// A call has no terminal of its own, but the caller's streams may be one.
class CallersOutput {
 public:
  ~CallersOutput() {
    if (terminal_ >= 0) llvm::consumeError(WriteToCaller(terminal_, filter_.Undo(), ""));
  }

  llvm::Error Show(const calls::Output& output) {
    const bool is_output = output.stream == calls::Output::Stream::kOutput;
    const int fd = is_output ? STDOUT_FILENO : STDERR_FILENO;
    const char* const name = is_output ? "standard output" : "standard error";
    if (::isatty(fd) == 0) return WriteToCaller(fd, output.bytes, name);
    terminal_ = fd;
    return WriteToCaller(fd, filter_.Filter(output.bytes, /*workload_reads=*/false), name);
  }

 private:
  OutputFilter filter_{TerminalAccess::kFiltered};
  int terminal_ = -1;
};

}  // namespace

llvm::Expected<RunReport> Call(const std::string& word, CallRequest request) {
  CORDON_TRY(request.Check());
  CORDON_TRY(CheckStandardStreams());
  llvm::sys::fs::file_status out;
  llvm::sys::fs::file_status errors;
  request.joins_output = !llvm::sys::fs::status(STDOUT_FILENO, out) &&
                         !llvm::sys::fs::status(STDERR_FILENO, errors) &&
                         llvm::sys::fs::equivalent(out, errors);
  CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Find(LiveRuns::Which::kDetached));
  CORDON_ASSIGN(const std::string run, Choose(runs, word));
  CORDON_ASSIGN(auto channel, runs.Open<caller::CallerEnd>(run, request));
  CallersOutput shown;
  bool has_input = false;
  EventLoop loop;
  std::optional<CallPipes> pipes;
  while (!channel.broken()) {
    const bool sending = channel.queued() > 0;
    loop.Watch(channel.fd(), sending ? POLLIN | POLLOUT : POLLIN, [&] {
      channel.Fill();
      return llvm::Error::success();
    });
    if (has_input && !sending) {
      loop.Watch(STDIN_FILENO, POLLIN, [&] {
        has_input = QueueInput(channel);
        return llvm::Error::success();
      });
    } else if (!pipes) {
      loop.Unwatch(STDIN_FILENO);
    }
    CORDON_TRY(loop.RunOnce());
    // The monitor may answer, and hang up, before it has read all the input.
    if (!channel.Flush()) has_input = false;
    while (std::optional<caller::Reply> reply = channel.Next()) {
      if (std::holds_alternative<caller::Began>(*reply)) {
        std::vector<UniqueFd> ends = channel.TakeDescriptors();
        has_input = ends.empty() && !request.in_background;
        if (ends.empty()) continue;
        pipes.emplace(loop, std::move(ends),
                      [&](const calls::Output& output) { return shown.Show(output); });
        continue;
      }
      if (pipes) CORDON_TRY(pipes->Drain());  // Whatever else comes, the call has ended.
      if (auto* const report = std::get_if<RunReport>(&*reply)) return std::move(*report);
      if (const auto* const refused = std::get_if<control::Refused>(&*reply))
        return MakeError(refused->reason);
      CORDON_TRY(shown.Show(std::get<calls::Output>(*reply)));
    }
  }
  return runs.HungUp(run, channel, "ended without an answer to this call");
}

}  // namespace cordon::enforcer
