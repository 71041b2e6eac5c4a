// The run that one call of a tool has to itself. A child process is its monitor, because a monitor
// needs a process to itself.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "runtime-enforcer/commands/calls/excerpt.h"
#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/os/channel.h"
#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/run/run_report.h"
#include "support/child_process.h"

namespace cordon::enforcer {

// The id of a detached sandbox that is ready, and last of all the run's report.
using ChildNews = std::variant<std::string, RunReport>;
using ReportChannel = Channel<ChildNews, ChildNews>;

// The start and the end of a stream, which is where errors are.
class Excerpt : public StreamExcerpt {
 public:
  explicit Excerpt(size_t max_bytes) : StreamExcerpt(max_bytes / 2, max_bytes - max_bytes / 2) {}

  std::string Text() const;  // It says where, and how much, was left out.
};

class ToolCall {
 public:
  // Runs in the child, on the call's streams. `server` becomes readable if the call is cancelled or
  // the server dies.
  using Work = std::function<llvm::Expected<RunReport>(int server)>;

  // A round of `loop` ends whenever Advance has something to do.
  static llvm::Expected<ToolCall> Start(EventLoop& loop, const Work& work, std::string input,
                                        size_t max_output_bytes);

  // Does what can be done without waiting. Returns the report once, when the call is over.
  std::optional<RunReport> Advance();
  void Cancel() const;

  // In the child, for a detached sandbox. The server then finds the id in `ready_run`.
  static llvm::Error SayReady(const std::string& run);
  const std::string& ready_run() const { return ready_run_; }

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
  std::string ready_run_;
  UniqueFd input_;
  std::string unsent_;
  Capture output_;
  Capture errors_;
};

// Ends a run when `server` becomes readable, or at the time limit.
std::unique_ptr<Service> MakeLeash(int server, std::optional<std::chrono::milliseconds> time_limit);

}  // namespace cordon::enforcer
