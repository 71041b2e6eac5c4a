// A request that works in a sandbox for a while, and that later requests can name. This class has
// what all of them share: the flow of input and output, cancelling, and the one reply.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime-enforcer/commands/calls/excerpt.h"
#include "runtime-enforcer/commands/serve/connection.h"
#include "runtime-enforcer/commands/serve/served_sandbox.h"

namespace cordon::enforcer::serve {

// For an array with an element for each of the two streams.
inline size_t IndexOf(calls::Output::Stream stream) {
  return stream == calls::Output::Stream::kErrors ? 1 : 0;
}

// Its owner keeps it until its reply has been sent and the running callbacks have returned.
class Task {
 public:
  using Stream = calls::Output::Stream;

  Task(Reply reply, ServedSandbox::Pointer sandbox, const OutputChoice& output);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  virtual void Start() = 0;

  uint64_t id() const { return reply_.id(); }
  ServedSandbox& sandbox() const { return *sandbox_; }

  // Answers `reply` when there is room for more.
  void Input(const op::Input& input, Reply reply);
  void Ack(uint64_t count);
  void Cancel() { Abandon({Code::kCancelled, "the request was cancelled"}); }
  // Lets what a stopped sandbox left in its pipes through, whether or not the client acknowledges.
  void WidenWindow();
  virtual llvm::Error Signal(int number);
  virtual llvm::Error Resize(calls::WindowSize size);

 protected:
  const Reply& reply() const { return reply_; }
  bool streams() const { return streams_; }
  void OpenInput() { takes_input_ = true; }

  void OnOutput(Stream stream, std::string_view bytes);
  void OnDrained();
  void OnOmitted(Stream stream, uint64_t count) { lost_.at(IndexOf(stream)) += count; }

  // A task ends with one of these.
  void Succeed(const Members& result, std::string payload = {});
  void SucceedWithOutput(Members result);
  void Fail(const Failure& failure);
  void BreakOff(llvm::Error error);

  virtual void Write(std::string_view /*bytes*/) {}
  virtual size_t unwritten() const { return 0; }
  virtual void CloseInput() {}
  virtual void PauseOutput(bool paused) = 0;
  // Makes the task end soon.
  virtual void Abort() = 0;

 private:
  // Aborts the task, and makes `failure` its reply.
  void Abandon(Failure failure);
  void Throttle();

  Reply reply_;
  ServedSandbox::Pointer sandbox_;
  bool streams_;
  std::array<StreamExcerpt, 2> collected_;
  std::array<uint64_t, 2> lost_{};
  uint64_t window_;
  uint64_t unacknowledged_ = 0;
  bool paused_ = false;
  bool takes_input_ = false;
  std::vector<Reply> waiting_inputs_;
  std::optional<Failure> abandoned_;
};

}  // namespace cordon::enforcer::serve
