// The monitor's end of the process that delivers to one sink. Nothing here waits for a receiver
// while the workload runs: the process handles one message at a time, and the rest wait in a
// bounded queue.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "runtime-enforcer/os/helper_program.h"
#include "runtime-enforcer/protocols/sender_protocol.h"

namespace cordon::enforcer {

// No error repeats the binding: a URL or a command may hold a secret.
llvm::Expected<Sink> ParseSink(const std::string& binding);

// Its destructor ends the process, and whatever that started.
class Sender {
 public:
  static constexpr size_t kMaxWaiting = 1000;

  static llvm::Expected<std::unique_ptr<Sender>> Start(const Sink& sink, const std::string& store);

  explicit Sender(HelperProgram program);

  // Waits until the process is confined and has checked its sink.
  llvm::Error AwaitReady();

  // A message replaces one that is still waiting under the same `series`, unless that is empty.
  void Send(const SinkMessage& message, const std::string& series = "");

  // To be called when fd() is readable. Returns false once the process has gone.
  bool Receive();
  int fd() const { return channel_.fd(); }

  bool idle() const { return !busy_; }
  // Counts what is not yet delivered as lost, and sends nothing more.
  void GiveUp(const std::string& reason);

  uint64_t lost() const { return lost_; }
  const std::string& problem() const { return problem_; }  // Why the last lost message was lost.

 private:
  struct Waiting {
    SinkMessage message;
    std::string series;
  };

  void SendNext();
  void Lose(uint64_t count, std::string reason);

  ChildProcess process_;
  sender::MonitorEnd channel_;
  std::deque<Waiting> queue_;
  bool busy_ = false;
  bool given_up_ = false;
  uint64_t lost_ = 0;
  std::string problem_;
};

}  // namespace cordon::enforcer
