#include "runtime-enforcer/commands/calls/call_client.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "runtime-enforcer/protocols/call_frames.h"
#include "runtime-enforcer/run/callers_stream.h"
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
bool QueueInput(Wire& wire) {
  std::string chunk(kChunkBytes, '\0');
  const ssize_t size = ::read(STDIN_FILENO, chunk.data(), chunk.size());
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return true;
  chunk.resize(std::max<ssize_t>(size, 0));
  wire.Queue({"input", chunk});
  return size > 0;
}

// The report, once it has come.
llvm::Expected<std::optional<RunReport>> Take(const Fields& message) {
  FieldReader reader(message);
  const std::string kind = reader.Text();
  if (kind == "error") return MakeError(reader.Text());
  if (kind == "output") CORDON_TRY(WriteToCaller(STDOUT_FILENO, reader.Text(), "standard output"));
  if (kind == "errors") CORDON_TRY(WriteToCaller(STDERR_FILENO, reader.Text(), "standard error"));
  if (kind != "report") return std::nullopt;
  RunReport report = RunReport::Read(reader);
  if (!reader.ok()) return MakeError("another version of Cordon started this run");
  return report;
}

}  // namespace

llvm::Expected<RunReport> Call(const std::string& word, const CallRequest& request) {
  CORDON_TRY(request.Check());
  CORDON_TRY(CheckStandardStreams());
  CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Find(LiveRuns::Which::kDetached));
  CORDON_ASSIGN(const std::string run, Choose(runs, word));
  CORDON_ASSIGN(Wire wire, runs.Open(run, "exec", request.ToFields()));
  bool has_input = !request.in_background;
  bool heard = true;  // The monitor may answer, and hang up, with input still unread.
  while (!wire.broken()) {
    const bool sending = heard && wire.queued() > 0;
    std::array<pollfd, 2> waits = {
        {{wire.fd(), static_cast<short>(POLLIN | (sending ? POLLOUT : 0))},
         {has_input && wire.queued() == 0 ? STDIN_FILENO : -1, POLLIN}}};
    if (::poll(waits.data(), waits.size(), -1) < 0 && errno != EINTR)
      return SysError("wait for", "the call");
    if (waits[1].revents != 0) has_input = QueueInput(wire);
    heard = heard && wire.Flush();
    if (waits[0].revents != 0) wire.Fill();
    while (const std::optional<Fields> message = wire.Next()) {
      CORDON_ASSIGN(std::optional<RunReport> report, Take(*message));
      if (report) return std::move(*report);
    }
  }
  return MakeError("run " + run + " ended without an answer to this call");
}

}  // namespace cordon::enforcer
