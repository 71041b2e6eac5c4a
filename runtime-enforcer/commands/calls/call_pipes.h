// Moves bytes between the caller's streams and the pipes of a call, which the monitor has lent.
// Between two pipes it splices, which copies nothing.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "runtime-enforcer/os/bulk_pipes.h"
#include "runtime-enforcer/os/event_loop.h"
#include "runtime-enforcer/protocols/call_protocol.h"

namespace cordon::enforcer {

class CallPipes {
 public:
  using Show = std::function<llvm::Error(const calls::Output&)>;

  // `ends` are in the order of calls::Pipes. `show` gets the output that cannot be spliced.
  CallPipes(EventLoop& loop, std::vector<UniqueFd> ends, Show show);

  // Passes on only what the pipes hold now, since a background process may keep writing forever.
  llvm::Error Drain();

 private:
  using Stream = calls::Output::Stream;

  UniqueFd& EndOf(Stream stream);
  llvm::Expected<size_t> PassOutput(Stream stream, size_t most);
  void AwaitInput();
  void PassInput();

  EventLoop& loop_;
  std::vector<UniqueFd> ends_;
  Show show_;
  std::array<BulkPipes, 2> bulk_;  // By stream.
  BulkPipes bulk_input_;
  std::string unwritten_;
  bool input_waits_for_room_ = false;
};

}  // namespace cordon::enforcer
