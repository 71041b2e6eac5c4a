// One call of the tool. A child process makes it, because a monitor needs a process to itself.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/run/run_report.h"
#include "support/child_process.h"

namespace cordon::enforcer {

using ReportChannel = Channel<RunReport, RunReport>;

// The start and the end of a stream, which is where errors are.
class Excerpt {
 public:
  explicit Excerpt(size_t max_bytes) : max_bytes_(max_bytes) {}

  void Append(std::string_view bytes);
  uint64_t omitted() const { return total_ - std::min<uint64_t>(total_, max_bytes_); }
  std::string Text() const;  // It says where, and how much, was left out.

 private:
  size_t max_bytes_;
  uint64_t total_ = 0;
  std::string head_;
  std::string tail_;
};

class ToolCall {
 public:
  // Runs in the child, on the call's streams. `server` becomes readable if the call is cancelled or
  // the server dies.
  using Work = std::function<llvm::Expected<RunReport>(int server)>;
  enum class OnCancel { kTell, kKill };  // A monitor must live to write its record.

  // A round of `loop` ends whenever Advance has something to do.
  static llvm::Expected<ToolCall> Start(EventLoop& loop, const Work& work, OnCancel on_cancel,
                                        std::string input, size_t max_output_bytes);

  // Does what can be done without waiting. Returns the report once, when the call is over.
  std::optional<RunReport> Advance();
  void Cancel() const;

  const Excerpt& output() const { return output_.excerpt; }
  const Excerpt& errors() const { return errors_.excerpt; }

 private:
  struct Capture {
    UniqueFd source;
    Excerpt excerpt;
  };

  ToolCall(EventLoop& loop, ReportChannel child, size_t max_output_bytes)
      : loop_(&loop),
        child_(std::move(child)),
        output_{{}, Excerpt(max_output_bytes)},
        errors_{{}, Excerpt(max_output_bytes)} {}

  bool Read(Capture& capture);
  void Close(UniqueFd& pipe);

  EventLoop* loop_;
  ReportChannel child_;
  std::optional<ChildProcess> process_;
  OnCancel on_cancel_ = OnCancel::kTell;
  UniqueFd input_;
  std::string unsent_;
  Capture output_;
  Capture errors_;
};

// Ends a run when `server` becomes readable, or at the time limit.
std::unique_ptr<Service> MakeLeash(int server, std::optional<std::chrono::milliseconds> time_limit);

}  // namespace cordon::enforcer
