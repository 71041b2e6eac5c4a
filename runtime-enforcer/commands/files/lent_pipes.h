// Reads and writes the pipes of a call that the sandbox has lent, so that a copy passes through
// neither the monitor nor the call server. Its methods have the contracts of CallClient's.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime-enforcer/os/bulk_pipes.h"
#include "runtime-enforcer/os/event_loop.h"

namespace cordon::enforcer::files {

class LentPipes {
 public:
  using Output = std::function<llvm::Error(std::string_view bytes)>;

  // `ends` are in the order of calls::Pipes.
  LentPipes(EventLoop& loop, std::vector<UniqueFd> ends, Output output,
            EventLoop::Callback drained);
  LentPipes(const LentPipes&) = delete;
  LentPipes& operator=(const LentPipes&) = delete;
  ~LentPipes();

  void Write(std::string_view bytes);
  size_t unwritten() const { return unwritten_.size(); }
  void CloseInput();
  void PauseOutput(bool paused);

  // Passes on what the pipe holds now. Call it when the call has ended.
  llvm::Error Drain();

 private:
  void Flush();
  llvm::Error PassOutput();

  EventLoop& loop_;
  std::vector<UniqueFd> ends_;
  Output output_;
  EventLoop::Callback drained_;
  std::string unwritten_;
  bool is_closing_ = false;
  bool awaits_room_ = false;
  BulkPipes bulk_input_;
  BulkPipes bulk_output_;
};

}  // namespace cordon::enforcer::files
