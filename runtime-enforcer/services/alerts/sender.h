// The monitor's end of the process that delivers to one sink. Nothing here waits for a receiver
// while the workload runs: one message is with the process, and the rest wait in a bounded queue.
//
// The process answers each message with one packet: "+", or "-" and what went wrong.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "runtime-enforcer/services/alerts/sink.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class Sender {
 public:
  static constexpr size_t kMaxWaiting = 1000;

  // Forks, so the caller must not hold the key yet.
  static llvm::Expected<std::unique_ptr<Sender>> Start(const Sink& sink, const std::string& store);

  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  // Ends the process, and whatever it started.
  ~Sender();

  // Waits until the process is confined and has checked its sink.
  llvm::Error AwaitReady();

  // A message replaces one that is still waiting under the same `series`, unless that is empty.
  void Send(const SinkMessage& message, const std::string& series = "");

  // To be called when fd() is readable. Returns false once the process has gone.
  bool Receive();
  int fd() const { return socket_.get(); }

  void OnChildEnded(pid_t child);

  bool idle() const { return !busy_; }
  // Counts what is not yet delivered as lost, and sends nothing more.
  void GiveUp(const std::string& reason);

  uint64_t lost() const { return lost_; }
  const std::string& problem() const { return problem_; }  // Why the latest was lost.

 private:
  struct Waiting {
    std::string packet;
    std::string series;
  };

  Sender(pid_t pid, UniqueFd socket) : pid_(pid), socket_(std::move(socket)) {}

  void SendNext();
  void Lose(uint64_t count, std::string reason);

  pid_t pid_;  // -1 once it has been waited for.
  UniqueFd socket_;
  std::deque<Waiting> queue_;
  bool busy_ = false;
  bool given_up_ = false;
  uint64_t lost_ = 0;
  std::string problem_;
};

}  // namespace cordon::enforcer
