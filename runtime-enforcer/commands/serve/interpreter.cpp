#include "runtime-enforcer/commands/serve/interpreter.h"

#include <algorithm>
#include <csignal>
#include <deque>

#include <llvm/ADT/StringExtras.h>

#include "audit/signing/keys.h"
#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/commands/serve/frame_scanner.h"
#include "runtime-enforcer/commands/serve/later.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::enforcer::serve {
namespace {

constexpr std::string_view kInterpreterSource =
#include "interpreter.inc"
    ;

constexpr std::chrono::seconds kBeginLimit{60};  // An emulated guest starts Python slowly.
constexpr std::chrono::seconds kInterruptLimit{2};
// An interrupt that came too late for its code must not hit the next request's.
constexpr std::chrono::milliseconds kRestAfterInterrupt{50};
constexpr size_t kMaxResultTextBytes = 1 << 20;
constexpr size_t kMaxBetweenBytes = 64 << 10;
constexpr size_t kMaxJournalledCodeBytes = 16 << 10;
constexpr size_t kMarkBytes = 16;

class PythonProcess;

class CodeTask final : public Task {
 public:
  CodeTask(std::shared_ptr<PythonProcess> python, Reply reply, ServedSandbox::Pointer sandbox,
           op::RunCode code)
      : Task(reply, std::move(sandbox), code.output),
        run(std::move(code)),
        python_(std::move(python)) {}

  void Start() override;

  using Task::Fail;
  using Task::OnOmitted;
  using Task::OnOutput;
  using Task::SucceedWithOutput;

  op::RunCode run;

 private:
  void PauseOutput(bool paused) override;
  void Abort() override;

  std::shared_ptr<PythonProcess> python_;
};

class PythonProcess final : public Interpreter, public std::enable_shared_from_this<PythonProcess> {
 public:
  PythonProcess(EventLoop& loop, ServedSandbox::Pointer sandbox)
      : loop_(loop), sandbox_(std::move(sandbox)) {}

  std::shared_ptr<Task> MakeTask(Reply reply, op::RunCode run) override {
    return std::make_shared<CodeTask>(shared_from_this(), reply, sandbox_, std::move(run));
  }
  bool HadState() const override { return is_ready_ || lost_state_; }
  void NoteLostState() override { lost_state_ = true; }

  void Enqueue(CodeTask& task) {
    queue_.push_back(&task);
    Advance();
  }

  void Abort(CodeTask& task) {
    if (&task == turn_.task) return Interrupt();
    std::erase(queue_, &task);
    task.Fail({});  // Its own failure takes the place of this one.
  }

  // Only the task whose turn it is has any output.
  void PauseOutput(bool paused) {
    if (call_) call_->PauseOutput(paused);
  }

 private:
  using Stream = Task::Stream;

  enum class Stage {
    kWaiting,      // For the interpreter to start, or to end for a reset.
    kJournalling,  // The monitor is writing the code down.
    kSent,
    kRunning,
    kConcluding,  // The monitor is gathering the denials.
  };

  // The request that the interpreter works on.
  struct Turn {
    CodeTask* task = nullptr;
    Stage stage = Stage::kWaiting;
    bool interrupted = false;
    bool timed_out = false;
    std::map<char, std::string> texts;  // By the kind of their frames.
    std::array<bool, 2> stream_ended{};
  };

  struct Output {
    FrameScanner scanner{""};
    StreamExcerpt between{0, kMaxBetweenBytes};  // What was printed while no request ran.
  };

  void Advance() {
    if (turn_.task != nullptr || queue_.empty() || alarm_.is_set()) return;
    turn_ = {queue_.front()};
    queue_.pop_front();
    alarm_.Set(kBeginLimit, [this] { Kill(); });
    if (turn_.task->run.reset) lost_state_ = false;
    if (!call_) return StartProcess();
    if (!turn_.task->run.reset) return Journal();
    resetting_ = true;
    Kill();
  }

  void StartProcess() {
    const std::string mark = llvm::toHex(audit::RandomBytes(kMarkBytes));
    const std::string source = std::string(kInterpreterSource) + "main('" + mark + "')\n";
    // The source goes through the input, so that the journal does not repeat it for each sandbox.
    const CallRequest request{
        .command =
            {turn_.task->run.python, "-u", "-c",
             "import sys; sys.path[:] = filter(None, sys.path); exec(sys.stdin.buffer.read(" +
                 std::to_string(source.size()) + "))"},
        .labels = {{"cordon.interpreter", "python"}}};
    outputs_.fill({FrameScanner(mark)});
    is_ready_ = false;
    llvm::Expected<std::unique_ptr<CallClient>> call = CallClient::Start(
        loop_, sandbox_->run(), request,
        {.began = Infallible([this](uint64_t number) { call_number_ = number; }),
         .output = Infallible([this](Stream stream, std::string_view bytes) {
           outputs_.at(IndexOf(stream)).scanner.Feed(bytes, [&](char kind, std::string_view text) {
             OnFrame(stream, kind, text);
           });
         }),
         .ended =
             Infallible([this](llvm::Expected<RunReport> report) { OnEnded(std::move(report)); })});
    if (!call) return BreakOff(call.takeError());
    call_ = std::move(*call);
    call_->Write(source);
  }

  // The code runs only once it is in the journal.
  void Journal() {
    if (turn_.interrupted) return EndTurn().Fail({});
    turn_.stage = Stage::kJournalling;
    const std::string& code = turn_.task->run.code;
    size_t shown = std::min(code.size(), kMaxJournalledCodeBytes);
    while (shown < code.size() && (code[shown] & 0xc0) == 0x80) --shown;
    sandbox_->Ask(
        owner::Code{call_number_, code.substr(0, shown), code.size(), Sha256Hex(code)},
        [self = shared_from_this(), turn = turns_](const std::optional<owner::Done>& done) {
          if (done && self->turns_ == turn && self->turn_.stage == Stage::kJournalling)
            self->Send();
        });
  }

  void Send() {
    CodeTask& task = *turn_.task;
    turn_.stage = Stage::kSent;
    for (const Stream stream : {Stream::kOutput, Stream::kErrors}) {
      const StreamExcerpt between =
          std::exchange(outputs_.at(IndexOf(stream)).between, {0, kMaxBetweenBytes});
      task.OnOmitted(stream, between.omitted());
      task.OnOutput(stream, between.tail());
    }
    const std::string code = std::exchange(task.run.code, {});
    call_->Write(std::to_string(code.size()) + "\n" + code);
  }

  void OnFrame(Stream stream, char kind, std::string_view text) {
    const bool in_request = turn_.stage == Stage::kSent || turn_.stage == Stage::kRunning;
    bool& ended = turn_.stream_ended.at(IndexOf(stream));
    if (kind == FrameScanner::kOutput) {
      if (in_request && !ended) return turn_.task->OnOutput(stream, text);
      outputs_.at(IndexOf(stream)).between.Append(text);
    } else if (kind == FrameScanner::kReady) {
      if (!std::exchange(is_ready_, true) && turn_.task != nullptr) Journal();
    } else if (!in_request) {
      return;
    } else if (kind == FrameScanner::kBegun) {
      if (std::exchange(turn_.stage, Stage::kRunning) == Stage::kSent) OnBegun();
    } else if (kind == FrameScanner::kEnd) {
      ended = true;
      // Once it is being killed, its end has to be awaited, and reported with this request.
      if (turn_.stream_ended[0] && turn_.stream_ended[1] && !is_killed_) Conclude();
    } else if (std::string_view("VNMT").find(kind) != std::string_view::npos) {
      std::string& whole = turn_.texts[kind];
      whole += text.substr(0, kMaxResultTextBytes - whole.size());
    }
  }

  void OnBegun() {
    alarm_.Clear();
    if (std::exchange(turn_.interrupted, false)) return Interrupt();
    if (!turn_.task->run.time_limit) return;
    alarm_.Set(*turn_.task->run.time_limit, [this] {
      turn_.timed_out = true;
      Interrupt();
    });
  }

  void Interrupt() {
    if (std::exchange(turn_.interrupted, true)) return;
    if (!is_ready_) return Kill();
    if (turn_.stage != Stage::kRunning) return;  // A later stage acts on the flag.
    call_->Signal(SIGINT);
    alarm_.Set(kInterruptLimit, [this] { Kill(); });
  }

  void Kill() {
    is_killed_ = static_cast<bool>(call_);
    if (call_) call_->Cancel();
  }

  void OnEnded(llvm::Expected<RunReport> report) {
    call_.reset();
    is_killed_ = false;
    for (const Stream stream : {Stream::kOutput, Stream::kErrors}) {
      outputs_.at(IndexOf(stream)).scanner.Finish([&](char kind, std::string_view text) {
        OnFrame(stream, kind, text);
      });
    }
    if (std::exchange(resetting_, false) && !turn_.interrupted) {
      llvm::consumeError(report.takeError());
      return StartProcess();
    }
    lost_state_ = lost_state_ || is_ready_;
    if (turn_.task == nullptr || turn_.stage == Stage::kConcluding)
      return llvm::consumeError(report.takeError());
    if (!report) return BreakOff(report.takeError());
    if (report->sandbox_ended) return BreakOff(MakeError(report->outcome.message));
    const std::string how = report->outcome.message.empty()
                                ? "it exited with status " + std::to_string(report->outcome.status)
                                : report->outcome.message;
    if (!is_ready_) return FailToStart(how + "\n" + report->DenialLines());
    turn_.texts = {{FrameScanner::kErrorName, "InterpreterExit"},
                   {FrameScanner::kErrorMessage,
                    turn_.timed_out ? "the interpreter was killed, because the code went on after "
                                      "its time limit had interrupted it"
                                    : "the interpreter ended: " + how}};
    Conclude();
  }

  void FailToStart(const std::string& how) {
    const std::string said(outputs_.at(IndexOf(Stream::kErrors)).between.tail().substr(0, 2000));
    const std::string text =
        "the interpreter " + Quoted(turn_.task->run.python) + " did not start: " + how + said;
    EndTurn().Fail({Code::kStartFailed, llvm::StringRef(text).rtrim().str()});
  }

  void BreakOff(llvm::Error error) {
    turn_.stage = Stage::kConcluding;
    sandbox_->Explain(std::move(error),
                      [this](const Failure& failure) { EndTurn().Fail(failure); });
  }

  void Conclude() {
    turn_.stage = Stage::kConcluding;
    alarm_.Clear();
    sandbox_->Ask(owner::TakeDenials{}, [this](const std::optional<owner::Done>& done) {
      if (!done) return EndTurn().Fail(sandbox_->EndedFailure());
      Members result = Describe(done->denials);
      // The client of a cancelled request hears of a loss with its next one.
      if (turn_.timed_out || !turn_.interrupted) lost_state_ = false;
      EndTurn().SucceedWithOutput(std::move(result));
    });
  }

  Members Describe(const RunReport& denials) {
    Members result;
    audit::JsonWriter json = result.json();
    std::map<char, std::string>& texts = turn_.texts;
    if (texts.contains(FrameScanner::kValue)) json.String("value", texts[FrameScanner::kValue]);
    if (texts.contains(FrameScanner::kErrorName)) {
      json.BeginObject("error").String("name", texts[FrameScanner::kErrorName]);
      json.String("message", texts[FrameScanner::kErrorMessage]);
      json.String("traceback", texts[FrameScanner::kTraceback]).EndObject();
    }
    json.Bool("timed_out", turn_.timed_out).Bool("state_lost", lost_state_);
    json.Number("call", static_cast<int64_t>(call_number_));
    json.Members(denials.DenialMembers());
    return result;
  }

  // Returns the task, which the caller must answer.
  CodeTask& EndTurn() {
    const Turn turn = std::exchange(turn_, {});
    ++turns_;
    PauseOutput(false);
    alarm_.Set(turn.interrupted ? kRestAfterInterrupt : std::chrono::milliseconds(0),
               [this] { Advance(); });
    return *turn.task;
  }

  EventLoop& loop_;
  ServedSandbox::Pointer sandbox_;
  std::deque<CodeTask*> queue_;
  Turn turn_;
  uint64_t turns_ = 0;
  Alarm alarm_{loop_};  // Each stage has at most one time limit.
  std::unique_ptr<CallClient> call_;
  uint64_t call_number_ = 0;
  std::array<Output, 2> outputs_;
  bool is_ready_ = false;
  bool is_killed_ = false;
  bool resetting_ = false;
  bool lost_state_ = false;  // An interpreter has ended, and no result has said so yet.
};

void CodeTask::Start() { python_->Enqueue(*this); }

void CodeTask::PauseOutput(bool paused) { python_->PauseOutput(paused); }

void CodeTask::Abort() { python_->Abort(*this); }

}  // namespace

std::shared_ptr<Interpreter> Interpreter::For(EventLoop& loop, ServedSandbox::Pointer sandbox) {
  return std::make_shared<PythonProcess>(loop, std::move(sandbox));
}

}  // namespace cordon::enforcer::serve
