#include "runtime-enforcer/commands/serve/call_task.h"

#include <algorithm>
#include <filesystem>

#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/commands/files/file_call.h"
#include "runtime-enforcer/commands/serve/later.h"

namespace cordon::enforcer::serve {
namespace {

// `Call` is CallClient or FileCall, whose streams have the same methods.
template <typename Call>
class TaskOfCall : public Task {
 protected:
  using Task::Task;

  void Write(std::string_view bytes) override {
    if (call_) call_->Write(bytes);
  }
  size_t unwritten() const override { return call_ ? call_->unwritten() : 0; }
  void CloseInput() override {
    if (call_) call_->CloseInput();
  }
  void PauseOutput(bool paused) override {
    if (call_) call_->PauseOutput(paused);
  }
  void Abort() override {
    if (call_) call_->Cancel();
  }

  std::unique_ptr<Call> call_;  // Null if it could not be started.
};

class RunTask final : public TaskOfCall<CallClient> {
 public:
  RunTask(EventLoop& loop, Reply reply, ServedSandbox::Pointer sandbox, op::Run run)
      : TaskOfCall(reply, std::move(sandbox), run.output), loop_(loop), run_(std::move(run)) {}

  void Start() override {
    const op::Run run = std::exchange(run_, {});
    has_terminal_ = run.call.terminal.has_value();
    if (run.more_input) OpenInput();
    llvm::Expected<std::unique_ptr<CallClient>> call = CallClient::Start(
        loop_, sandbox().run(), run.call,
        {.began = Infallible([this](uint64_t number) { OnBegan(number); }),
         .output =
             Infallible([this](Stream stream, std::string_view bytes) { OnOutput(stream, bytes); }),
         .drained = Infallible([this] { OnDrained(); }),
         .ended = Infallible([this](llvm::Expected<RunReport> report) {
           if (!report) return BreakOff(report.takeError());
           Members result(report->Json());
           if (report->start_error != 0)
             result.json().String("errno", ErrnoName(report->start_error));
           SucceedWithOutput(std::move(result));
         })});
    if (!call) return BreakOff(call.takeError());
    call_ = std::move(*call);
    if (!run.input.empty()) call_->Write(run.input);
    if (!run.more_input) call_->CloseInput();
  }

  llvm::Error Signal(int number) override {
    if (call_) call_->Signal(number);
    return llvm::Error::success();
  }

  llvm::Error Resize(calls::WindowSize size) override {
    if (!has_terminal_) return Task::Resize(size);
    if (call_) call_->Resize(size);
    return llvm::Error::success();
  }

 private:
  void OnBegan(uint64_t number) const {
    if (!streams()) return;
    Members event;
    event.json().Number("call", static_cast<int64_t>(number));
    reply().Event("started", std::move(event));
  }

  EventLoop& loop_;
  op::Run run_;  // Until it has started.
  bool has_terminal_ = false;
};

void WriteEntry(audit::JsonWriter json, const files::FileStatus& status) {
  constexpr std::array<const char*, 5> kTypeNames = {"file", "directory", "symlink", "other",
                                                     "file"};
  // The sandbox chose these numbers, and a client must be able to hold them exactly.
  constexpr int64_t kMost = int64_t{1} << 53;
  const int64_t seconds = std::clamp(status.modified_seconds, -kMost / 2000, kMost / 2000);
  json.String("name", status.name).String("type", kTypeNames.at(static_cast<size_t>(status.type)));
  json.Number("size", static_cast<int64_t>(std::min<uint64_t>(status.size, kMost)));
  json.Number("mode", status.mode);
  json.Number("modified_ms", seconds * 1000 + status.modified_nanoseconds / 1'000'000);
  json.StringUnlessEmpty("link", status.link);
}

class FileTask final : public TaskOfCall<files::FileCall> {
 public:
  FileTask(EventLoop& loop, Reply reply, ServedSandbox::Pointer sandbox, op::File file)
      : TaskOfCall(reply, std::move(sandbox), {.streams = file.streams}),
        loop_(loop),
        operation_(std::move(file.operation)) {}

  void Start() override {
    if (const auto* const write = std::get_if<files::Write>(&operation_);
        write != nullptr && write->has_more) {
      OpenInput();
    }
    if (const auto* const stat = std::get_if<files::Stat>(&operation_))
      name_ = std::filesystem::path(stat->path).filename();
    files::FileCall::Listener listener{
        .drained = Infallible([this] { OnDrained(); }),
        .ended = Infallible([this](llvm::Expected<files::Result> result) {
          if (!result) return BreakOff(result.takeError());
          if (result->error != 0) return OnFailed(*result);
          Succeed(Describe(*result), std::move(result->content));
        })};
    if (streams()) {
      listener.content =
          Infallible([this](std::string_view bytes) { OnOutput(Stream::kOutput, bytes); });
    }
    // Only its alternative is used from here on, which a move leaves as it is.
    llvm::Expected<std::unique_ptr<files::FileCall>> call =
        files::FileCall::Start(loop_, sandbox().run(), std::move(operation_), std::move(listener));
    if (call) {
      call_ = std::move(*call);
      return;
    }
    sandbox().Explain(call.takeError(), [this](Failure failure) {
      if (failure.code == Code::kFailed && failure.error_number != 0) failure.code = Code::kFile;
      Fail(failure);
    });
  }

 private:
  template <typename Operation>
  bool Is() const {
    return std::holds_alternative<Operation>(operation_);
  }

  void OnFailed(const files::Result& result) {
    Failure failure{Code::kFile, result.message, result.error, result.report.Json()};
    for (const std::string& other : result.other_failures) failure.message += "\n" + other;
    if (result.error == EFBIG && Is<files::Read>()) failure.code = Code::kLimit;
    if (result.report.sandbox_ended) failure.code = Code::kSandboxEnded;
    Fail(failure);
  }

  Members Describe(files::Result& result) const {
    Members members;
    audit::JsonWriter json = members.json();
    if (Is<files::Stat>()) {
      result.status.name = name_;
      WriteEntry(json, result.status);
    } else if (Is<files::List>()) {
      json.BeginArray("entries");
      for (const files::FileStatus& entry : result.entries) {
        WriteEntry(json.BeginObject(), entry);
        json.EndObject();
      }
      json.EndArray();
    } else if (Is<files::Edit>()) {
      json.Number("matches", static_cast<int64_t>(result.matches));
    } else if (Is<files::Copy>()) {
      json.Number("files", static_cast<int64_t>(result.files));
      json.Number("size", static_cast<int64_t>(result.bytes)).Strings("notes", result.notes);
    }
    return members;
  }

  EventLoop& loop_;
  files::Operation operation_;
  std::string name_;  // The last name of a `stat`'s path.
};

}  // namespace

std::shared_ptr<Task> MakeTask(EventLoop& loop, Reply reply, ServedSandbox::Pointer sandbox,
                               op::Run run) {
  return std::make_shared<RunTask>(loop, reply, std::move(sandbox), std::move(run));
}

std::shared_ptr<Task> MakeTask(EventLoop& loop, Reply reply, ServedSandbox::Pointer sandbox,
                               op::File file) {
  return std::make_shared<FileTask>(loop, reply, std::move(sandbox), std::move(file));
}

}  // namespace cordon::enforcer::serve
