#include "runtime-enforcer/commands/mcp/toolbox.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>

#include "audit/store/recorder.h"
#include "runtime-enforcer/commands/mcp/file_tools.h"
#include "runtime-enforcer/services/control/control_client.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/overlay/overlay_service.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxCalls = 16;

// Cordon's own failures are for the operator to mend, who reads the client's log of this server.
void TellOperator(const std::string& message) {
  std::fprintf(stderr, "cordon: error: %s\n", message.c_str());
}

}  // namespace

Toolbox::Toolbox(EventLoop& loop, RunRequest request, const McpOptions& options)
    : loop_(loop), request_(std::move(request)), options_(options) {
  if (llvm::Error error = CheckDetachable(request_))
    why_no_file_tools_ =
        "the file tools need a detached sandbox, and " + llvm::toString(std::move(error));
}

llvm::Error Toolbox::FollowOverlays() {
  if (!HasOverlay(*request_.admitted.loaded.policy)) return llvm::Error::success();
  CORDON_ASSIGN(store_, audit::PrepareStore());
  if (request_.continues.empty()) return llvm::Error::success();
  CORDON_ASSIGN(holder_, overlay::FindKeptRun(store_, request_.continues));
  return llvm::Error::success();
}

Json Toolbox::Describe() const {
  Json tools = why_no_file_tools_.empty() ? DescribeFileTools(options_) : Json::array();
  tools.insert(tools.begin(), DescribeRunTool(*request_.admitted.loaded.policy, options_));
  return tools;
}

std::optional<std::string> Toolbox::WhyNotOffered(const std::string& name) const {
  if (name == kRunToolName || (IsFileTool(name) && why_no_file_tools_.empty())) return std::nullopt;
  return IsFileTool(name) ? why_no_file_tools_ : "there is no tool " + Quoted(name.substr(0, 100));
}

llvm::Expected<Toolbox::Work> Toolbox::Parse(const std::string& name, const Json& arguments) const {
  if (jobs_.size() >= kMaxCalls)
    return MakeError(std::to_string(kMaxCalls) + " calls are going on; wait for one to end");
  if (name == kRunToolName) return ParseToolArguments(arguments, options_);
  return ParseFileTool(name, arguments, options_);
}

llvm::Error Toolbox::Call(const Json& id, const std::string& name, const Json& arguments,
                          Answer answer) {
  llvm::Expected<Work> work = Parse(name, arguments);
  if (!work) return answer(ToolRefusal(llvm::toString(work.takeError())));
  const auto* const operation = std::get_if<files::Operation>(&*work);
  const Kind kind = operation == nullptr                              ? Kind::kCommand
                    : std::holds_alternative<files::Read>(*operation) ? Kind::kRead
                                                                      : Kind::kChange;
  jobs_.push_back({id, std::move(answer), kind, std::move(*work)});
  return StartWaiting();
}

void Toolbox::Cancel(const Json& id) {
  jobs_.remove_if([&](const ToolJob& job) { return job.id == id && !job.task; });
  for (ToolJob& job : jobs_) {
    if (job.id == id && std::exchange(job.answer, nullptr)) job.task->Cancel();
  }
}

llvm::Error Toolbox::Advance() {
  for (auto each = jobs_.begin(); each != jobs_.end();) {
    std::optional<ToolTask::Finished> finished = each->task ? each->task->Advance() : std::nullopt;
    if (!finished) {
      ++each;
      continue;
    }
    const Answer answer = std::move(each->answer);
    each = jobs_.erase(each);
    if (!options_.keep_state) last_run_ = finished->run;
    if (!answer) continue;
    if (!finished->failure.empty()) TellOperator(finished->failure);
    CORDON_TRY(answer(std::move(finished->result)));
  }
  return StartWaiting();
}

bool Toolbox::MustWaitFor(Kind later, Kind earlier) const {
  // Only one run at a time can hold an overlay's changes.
  if (!store_.empty() && !options_.keep_state) return true;
  // A model that sends several calls at once expects a change to come before what follows it. No
  // file tool waits for a command, which may take minutes.
  return earlier == Kind::kChange || (earlier == Kind::kRead && later == Kind::kChange);
}

llvm::Error Toolbox::StartWaiting() {
  for (auto each = jobs_.begin(); each != jobs_.end();) {
    const auto holds_it_up = [&](const ToolJob& job) { return MustWaitFor(each->kind, job.kind); };
    if (each->task || std::any_of(jobs_.begin(), each, holds_it_up)) {
      ++each;
    } else if (StartedTask task = Start(std::move(each->work))) {
      (each++)->task = std::move(*task);
    } else {
      const Answer answer = std::move(each->answer);
      each = jobs_.erase(each);
      CORDON_TRY(answer(ToolRefusal(llvm::toString(task.takeError()))));
    }
  }
  return llvm::Error::success();
}

StartedTask Toolbox::Start(Work work) {
  CORDON_TRY(FindChanges());
  TaskSetting setting{loop_, request_, options_};
  if (options_.keep_state) {
    llvm::Expected<std::string> note = KeepSandbox();
    if (!note) {
      const std::string message = llvm::toString(note.takeError());
      TellOperator(message);
      return MakeError(message);
    }
    setting.sandbox = sandbox_;
    setting.note = std::move(*note);
  }
  return std::visit([&](auto& each) { return StartTask(setting, std::move(each)); }, work);
}

// Between two calls the user may have applied or discarded the changes, or continued them.
llvm::Error Toolbox::FindChanges() {
  if (store_.empty()) return llvm::Error::success();
  // The last run has taken them over, unless it failed to start.
  for (const std::string& run : {last_run_, holder_}) {
    CORDON_ASSIGN(holder_, run.empty() ? std::string() : overlay::HolderOf(store_, run));
    if (!holder_.empty()) break;
  }
  request_.continues = holder_;
  return llvm::Error::success();
}

// Starts the sandbox unless it is running. Returns what the model must know of that.
llvm::Expected<std::string> Toolbox::KeepSandbox() {
  CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Find(LiveRuns::Which::kDetached));
  if (!sandbox_.empty() && runs.IsRunning(sandbox_)) return "";
  if (!self_) {
    self_.Reset(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)));
    if (!self_) return SysError("open", "a pidfd");
    request_.services.push_back(MakeLeash(self_.get(), std::nullopt));
  }
  CORDON_ASSIGN(std::string started, Detach(request_, options_.idle_limit));
  last_run_ = started;
  if (std::exchange(sandbox_, std::move(started)).empty()) return "";
  return "The earlier sandbox had ended, with its processes, so this call ran in a new one, whose "
         "temporary folders started empty.\n";
}

llvm::Error Toolbox::Close() {
  jobs_.remove_if([](const ToolJob& job) { return !job.task; });
  for (ToolJob& job : jobs_) {
    job.answer = nullptr;
    job.task->Cancel();
  }
  while (is_busy()) {
    CORDON_TRY(loop_.RunOnce());
    CORDON_TRY(Advance());
  }
  CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Find());
  if (!sandbox_.empty() && runs.IsRunning(sandbox_)) CORDON_TRY(runs.Stop(sandbox_));
  CORDON_TRY(FindChanges());
  if (!holder_.empty()) {
    std::fprintf(stderr, "cordon: to review what the calls wrote: cordon changes diff %s\n",
                 holder_.c_str());
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
