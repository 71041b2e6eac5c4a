// The host's side of the conversation for one file operation. It takes the sandbox's bytes and
// makes the bytes to send, and knows nothing of the call that carries them, so a fuzzer can drive
// it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime-enforcer/commands/files/operations.h"
#include "runtime-enforcer/protocols/call_request.h"
#include "runtime-enforcer/protocols/files/file_protocol.h"
#include "support/packing.h"

namespace cordon::enforcer::files {

class Exchange {
 public:
  // After kDone the sandbox waits for the end of its input. After kStopped it must be killed.
  enum class State { kGoing, kDone, kStopped };

  virtual ~Exchange() = default;

  // Anything that a sound sandbox would not send stops the exchange, with EPROTO.
  void Receive(std::string_view bytes);
  // Queues a bounded part of what is to be sent. Returns whether more is ready.
  virtual bool Produce() { return false; }
  // Does nothing unless the exchange is going on.
  void Stop(int error, const std::string& message);

  // For a Write with `has_more`.
  virtual void Append(std::string_view /*bytes*/) {}
  virtual void EndContent() {}
  virtual size_t unsent() const { return 0; }

  State state() const { return state_; }
  Result& result() { return result_; }
  // The caller clears it once it is sent. A new buffer for each part would halve a copy's speed.
  std::string& outgoing() { return outgoing_.bytes(); }
  std::vector<Transfer> TakeTransfers() { return std::exchange(transfers_, {}); }

 protected:
  // Returns false for a message that may not come now. Its fields are already known to be sound.
  virtual bool On(ToHost& message) = 0;
  // Called once, when the exchange is over. It journals what has crossed, and drops any draft.
  virtual void Close() {}

  void Send(const ToSandbox& message);
  void End();
  void Abandon();  // Like Stop, for a failure that is already in the result.
  void Fail(int error, const std::string& message);
  // `root` is what the user calls the file or tree that `failure` is about.
  void Fail(const Failure& failure, const std::string& root);
  void Journal(Transfer transfer);

 private:
  State state_ = State::kGoing;
  Result result_;
  Packer outgoing_;
  std::string incoming_;
  std::vector<Transfer> transfers_;
};

// For every operation but Copy.
std::unique_ptr<Exchange> MakeFileExchange(Operation operation);

}  // namespace cordon::enforcer::files
