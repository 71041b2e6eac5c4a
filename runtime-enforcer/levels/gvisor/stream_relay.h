// Makes the caller's standard streams safe to hand to gVisor, which would write to a file from its
// start, make a pipe non-blocking for all who share it, and shut a socket down when it is done.
// A pipe is opened anew where that is allowed. For the rest, the monitor carries the bytes.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::gvisor {

class StreamRelay {
 public:
  // `too_large` is called when output is cut at `max_file_size`.
  StreamRelay(LiveRun& run, uint64_t max_file_size, LiveRun::Callback too_large)
      : run_(run), max_file_size_(max_file_size), too_large_(std::move(too_large)) {}

  // Replaces each of the three by what gVisor is to get.
  llvm::Error Adapt(std::vector<UniqueFd>& streams);

  bool joins_output() const { return joins_output_; }

  // The file offset of standard input, as the caller should see it.
  uint64_t input_offset() const;
  void set_input_offset(uint64_t offset) const;

  // Call these once gVisor has exited, outside the event loop. The first never blocks; the second
  // does.
  llvm::Error DrainToFiles();
  llvm::Error DrainTheRest();

 private:
  struct Channel {
    UniqueFd from;
    UniqueFd to;
    mode_t type = 0;  // The file type of the caller's end.
    bool is_output = false;
    std::string pending;
  };

  llvm::Expected<UniqueFd> Carry(UniqueFd stream, mode_t type, bool is_output);
  void Await(Channel& channel);
  llvm::Error Advance(Channel& channel);
  llvm::Error Write(Channel& channel);
  llvm::Error Drain(Channel& channel);
  void Close(Channel& channel);

  LiveRun& run_;
  uint64_t max_file_size_;
  LiveRun::Callback too_large_;
  std::list<Channel> channels_;
  UniqueFd input_file_;
  bool joins_output_ = false;
};

}  // namespace cordon::enforcer::gvisor
