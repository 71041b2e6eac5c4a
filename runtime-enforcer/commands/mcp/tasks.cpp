#include "runtime-enforcer/commands/mcp/tasks.h"

#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/commands/calls/detach.h"
#include "runtime-enforcer/commands/files/file_call.h"
#include "runtime-enforcer/commands/files/host_paths.h"
#include "runtime-enforcer/commands/mcp/file_tools.h"
#include "runtime-enforcer/run/reported_run.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

std::vector<std::string> ShellCommand(const ToolArguments& arguments) {
  return {"sh", "-c", "--", arguments.command};
}

ToolTask::Finished FinishedWith(const RunReport& report, Json result) {
  const bool has_failed = report.outcome.kind == audit::OutcomeKind::kError;
  return {std::move(result), report.run, has_failed ? report.outcome.message : ""};
}

class CommandInOwnRun final : public ToolTask {
 public:
  explicit CommandInOwnRun(ToolCall call) : call_(std::move(call)) {}

  std::optional<Finished> Advance() override {
    const std::optional<RunReport> report = call_.Advance();
    if (!report) return std::nullopt;
    return FinishedWith(*report, ToolResult(*report, call_.output(), call_.errors(), ""));
  }
  void Cancel() override { call_.Cancel(); }

 private:
  ToolCall call_;
};

class CommandInKeptSandbox final : public ToolTask {
 public:
  explicit CommandInKeptSandbox(const TaskSetting& setting)
      : note_(setting.note),
        output_(setting.options.max_output_bytes),
        errors_(setting.options.max_output_bytes) {}

  llvm::Error Start(const TaskSetting& setting, const ToolArguments& arguments) {
    const CallRequest request{.command = ShellCommand(arguments),
                              .time_limit = arguments.time_limit,
                              .keeps_processes = true};
    const auto on_output = [this](CallClient::Stream stream, std::string_view bytes) {
      (stream == CallClient::Stream::kOutput ? output_ : errors_).Append(bytes);
      return llvm::Error::success();
    };
    const auto on_end = [this](llvm::Expected<RunReport> report) {
      report_ = report ? std::move(*report) : RunReport::Failed(llvm::toString(report.takeError()));
      return llvm::Error::success();
    };
    CORDON_ASSIGN(client_, CallClient::Start(setting.loop, setting.sandbox, request,
                                             {.output = on_output, .ended = on_end}));
    client_->Write(arguments.input);
    client_->CloseInput();
    return llvm::Error::success();
  }

  std::optional<Finished> Advance() override {
    if (!report_) return std::nullopt;
    return FinishedWith(*report_, ToolResult(*report_, output_, errors_, note_));
  }
  void Cancel() override { client_->Cancel(); }

 private:
  std::string note_;
  Excerpt output_;
  Excerpt errors_;
  std::unique_ptr<CallClient> client_;
  std::optional<RunReport> report_;
};

class FileTask final : public ToolTask {
 public:
  FileTask(const TaskSetting& setting, files::Operation operation)
      : setting_(setting), operation_(std::move(operation)) {}

  llvm::Error Start() {
    if (!setting_.sandbox.empty()) return StartCall(setting_.sandbox);
    const ToolCall::Work work = [this](int server) {
      setting_.request.services.push_back(MakeLeash(server, std::nullopt));
      return MonitorDetached(std::move(setting_.request), std::nullopt,
                             [](const std::string& run, const std::string& /*notes*/) {
                               return ToolCall::SayReady(run);
                             });
    };
    CORDON_ASSIGN(ToolCall sandbox, ToolCall::Start(setting_.loop, work, "", 0));
    sandbox_.emplace(std::move(sandbox));
    return llvm::Error::success();
  }

  std::optional<Finished> Advance() override {
    if (sandbox_ && !whole_run_) whole_run_ = sandbox_->Advance();
    if (sandbox_ && !whole_run_ && !call_ && !result_ && !sandbox_->ready_run().empty()) {
      if (llvm::Error error = StartCall(sandbox_->ready_run()))
        End({.error = EINVAL, .message = llvm::toString(std::move(error))});
    }
    if ((call_ && !result_) || (sandbox_ && !whole_run_)) return std::nullopt;
    // The run may have failed to start, or to keep what was written.
    if (whole_run_ && (!result_ || whole_run_->outcome.kind == audit::OutcomeKind::kError))
      result_ = Unfinished(*whole_run_);
    files::Result& result = *result_;
    if (whole_run_) {
      result.report.run = whole_run_->run;
      result.report.sandbox_ended = false;
      CheckItLasts(result);
    }
    const RunReport report = files::ReportOf(result);
    return FinishedWith(report, FileToolResult(operation_, std::move(result), setting_.note));
  }

  void Cancel() override {
    if (call_) {
      call_->Cancel();
    } else {
      End({.error = ECANCELED});
    }
  }

 private:
  void End(files::Result result) {
    result_ = std::move(result);
    if (sandbox_) sandbox_->Cancel();
  }

  static files::Result Unfinished(const RunReport& report) {
    return {.error = ECANCELED, .message = report.outcome.message, .report = report};
  }

  llvm::Error StartCall(const std::string& run) {
    const auto on_end = [this](llvm::Expected<files::Result> result) {
      End(result ? std::move(*result)
                 : Unfinished(RunReport::Failed(llvm::toString(result.takeError()))));
      return llvm::Error::success();
    };
    CORDON_ASSIGN(call_, files::FileCall::Start(setting_.loop, run, operation_, {.ended = on_end},
                                                {.time_limit = setting_.options.time_limit}));
    return llvm::Error::success();
  }

  // A file in a private folder has gone with the sandbox, so to report success would mislead.
  void CheckItLasts(files::Result& result) const {
    const auto* const write = std::get_if<files::Write>(&operation_);
    if (write == nullptr || result.error != 0) return;
    const std::optional<files::SandboxView> view =
        ToOptional(files::SandboxView::OfRun(result.report.run));
    const audit::MountFacts* const mount =
        view ? view->MountOf(result.place.empty() ? write->path : result.place) : nullptr;
    if (mount == nullptr || mount->kind != "tmpfs") return;
    result.error = EINVAL;
    result.message = Quoted(write->path) + " would not last, because " + Quoted(mount->target) +
                     " starts empty in each call; write it in another folder";
  }

  TaskSetting setting_;
  files::Operation operation_;
  std::optional<ToolCall> sandbox_;  // Its own, if it has one.
  std::optional<RunReport> whole_run_;
  std::unique_ptr<files::FileCall> call_;
  std::optional<files::Result> result_;
};

}  // namespace

StartedTask StartTask(const TaskSetting& setting, ToolArguments arguments) {
  if (!setting.sandbox.empty()) {
    auto task = std::make_unique<CommandInKeptSandbox>(setting);
    CORDON_TRY(task->Start(setting, arguments));
    return task;
  }
  const ToolCall::Work work = [&](int server) -> llvm::Expected<RunReport> {
    setting.request.command = ShellCommand(arguments);
    setting.request.services.push_back(MakeLeash(server, arguments.time_limit));
    RunReport report;
    CORDON_TRY(RunAndReport(std::move(setting.request), report).takeError());
    return report;
  };
  CORDON_ASSIGN(ToolCall call, ToolCall::Start(setting.loop, work, std::move(arguments.input),
                                               setting.options.max_output_bytes));
  return std::make_unique<CommandInOwnRun>(std::move(call));
}

StartedTask StartTask(const TaskSetting& setting, files::Operation operation) {
  auto task = std::make_unique<FileTask>(setting, std::move(operation));
  CORDON_TRY(task->Start());
  return task;
}

}  // namespace cordon::enforcer
