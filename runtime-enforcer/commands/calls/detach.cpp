#include "runtime-enforcer/commands/calls/detach.h"

#include <fcntl.h>

#include <csignal>
#include <cstdio>
#include <filesystem>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/commands/calls/call_service.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/run/reported_run.h"
#include "runtime-enforcer/sandbox/streams.h"
#include "support/child_process.h"

namespace cordon::enforcer {
namespace {

constexpr std::chrono::hours kStartLimit{24};  // The level has a limit of its own.
constexpr std::chrono::seconds kReplyLimit{5};

// The inherited descriptors, which the starter's parent may be waiting to see closed.
std::vector<UniqueFd> InheritedDescriptors() {
  std::vector<UniqueFd> inherited;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int fd = std::stoi(entry.path().filename());
    if (fd > STDERR_FILENO && ::fcntl(fd, F_GETFD) == 0) inherited.emplace_back(fd);
  }
  return inherited;
}

// The monitor's only message to the process that started it.
struct StartResult {
  bool ready = false;
  std::string text;   // The run's id, or why it failed.
  std::string notes;  // For standard error.
};
using StartChannel = Channel<StartResult, StartResult>;

void Monitor(RunRequest request, std::chrono::milliseconds idle_limit, UniqueFd socket) {
  std::optional<StartChannel> starter(std::in_place, std::move(socket), 0);
  // These stay open during start-up, because a secret may be read from one.
  std::vector<UniqueFd> inherited = InheritedDescriptors();
  const auto tell = [&](const StartResult& result) {
    inherited.clear();
    const bool heard = starter->Send(result, kReplyLimit);
    starter.reset();
    return heard;
  };
  const auto on_ready = [&](const std::string& run, const std::string& notes) -> llvm::Error {
    if (tell({true, run, notes})) return llvm::Error::success();
    return MakeError("the sandbox's starter went away before it had the run's id");
  };
  std::string notes;
  const RunReport last = MonitorDetached(std::move(request), idle_limit, on_ready, &notes);
  if (!starter) return;
  const std::string denials = last.DenialLines();
  tell(
      {false,
       last.outcome.message + (denials.empty() ? "" : "\n" + denials.substr(0, denials.size() - 1)),
       notes});
}

}  // namespace

RunReport MonitorDetached(RunRequest request, std::optional<std::chrono::milliseconds> idle_limit,
                          const OnDetachedReady& on_ready, std::string* last_notes) {
  CallDesk desk{.idle_limit = idle_limit};
  desk.on_ready = [&] { return on_ready(desk.run.run, desk.link.TakeNotes()); };
  request.command = {std::string(kCallServerPath)};
  request.is_detached = true;
  request.idle_limit = idle_limit;
  request.services.push_back(MakeCallService(desk));
  llvm::Error error = desk.link.TakeOverStreams();
  if (!error) error = RunAndReport(std::move(request), desk.run).takeError();
  if (error) desk.run = RunReport::Failed(llvm::toString(std::move(error)));
  desk.AnswerTheRest();
  if (last_notes != nullptr) *last_notes = desk.link.TakeNotes();
  return std::move(desk.run);
}

llvm::Error CheckDetachable(RunRequest& request) {
  const Policy& policy = *request.admitted.loaded.policy;
  const Isolation level = request.isolation.value_or(policy.isolation.value);
  if (!TraitsOf(level).has_namespaces) {
    return MakeError("a sandbox at level " + std::string(IsolationName(level)) +
                     " cannot be kept for many calls, because it has no processes of its own to "
                     "end; add --isolation namespace");
  }
  Refusals refusals(request.accept_missing);
  if (!policy.python.empty()) {
    refusals.UnlessWaived(
        policy.python.front().origin,
        "calls do not pass through the Python guard; use one `cordon run` for each",
        Feature::kPython);
  }
  if (policy.mcp) {
    refusals.Add(
        policy.mcp->origin,
        "calls do not pass through the `mcp` section's rules; start the server with `cordon run`");
  }
  return refusals.Take();
}

llvm::Expected<std::string> Detach(RunRequest& request, std::chrono::milliseconds idle_limit) {
  CORDON_TRY(CheckStandardStreams());
  CORDON_TRY(CheckDetachable(request));
  SocketPair pair = MakeSocketPair();
  if (!pair.near) return SysError("create", "a socket");
  std::fflush(nullptr);
  // The monitor is a grandchild in a new session, so that it outlives this process and its
  // terminal.
  const auto detach = [&] {
    pair.near.Reset();
    // An ignored signal would be ignored in every call too.
    for (const int signal : {SIGHUP, SIGINT, SIGQUIT}) ::signal(signal, SIG_DFL);
    std::optional<ChildProcess> monitor = ToOptional(ChildProcess::Fork([&] {
      Monitor(std::move(request), idle_limit, std::move(pair.far));
      return 0;
    }));
    return monitor && monitor->Release() > 0 ? 0 : 1;
  };
  CORDON_ASSIGN(ChildProcess child,
                ChildProcess::Fork(detach, {.group = ChildOptions::Group::kOwnSession}));
  pair.far.Reset();
  CORDON_TRY(child.Wait().takeError());

  const std::optional<StartResult> reply =
      StartChannel(std::move(pair.near), control::kMaxMessageBytes).Await(kStartLimit);
  if (!reply) return MakeError("the sandbox's monitor died as it started");
  std::fputs(reply->notes.c_str(), stderr);
  if (!reply->ready) return MakeError(reply->text);
  return reply->text;
}

}  // namespace cordon::enforcer
