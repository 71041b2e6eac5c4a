// A relay between two pipes of the usual size is woken for every 64 KiB, and takes four times as
// long as one pipe. A user has a limited amount of pipe memory, so only pipes that carry much are
// enlarged.
#pragma once

#include <fcntl.h>

#include <cstddef>

namespace cordon::enforcer {

inline constexpr size_t kBulkPipeBytes = 1 << 20;

class BulkPipes {
 public:
  // Call it after each move. Either descriptor may be something other than a pipe.
  void Moved(size_t bytes, int source, int sink) {
    const bool was_bulk = moved_ >= kBulkPipeBytes;
    moved_ += bytes;
    if (was_bulk || moved_ < kBulkPipeBytes) return;
    for (const int fd : {source, sink}) {
      if (::fcntl(fd, F_GETPIPE_SZ) < static_cast<int>(kBulkPipeBytes))
        ::fcntl(fd, F_SETPIPE_SZ, kBulkPipeBytes);
    }
  }

 private:
  size_t moved_ = 0;
};

}  // namespace cordon::enforcer
