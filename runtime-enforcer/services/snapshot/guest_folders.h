#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "support/error.h"

namespace cordon::snapshot {

// The service that stands for a guest which keeps its private folders in its own memory.
class GuestFolders {
 public:
  using Sent = std::function<llvm::Error(const std::string& failure)>;

  // The guest pauses its workload, and sends the folders, which are written to `archive`. With
  // `only_news` it leaves out the contents that it had when it last sent or received them.
  virtual llvm::Error Pause(int archive, bool only_news, Sent sent) = 0;
  // To be called after `sent`, even with a failure.
  virtual llvm::Error Resume() = 0;

  virtual uint64_t memory_bytes() const = 0;

 protected:
  ~GuestFolders() = default;
};

}  // namespace cordon::snapshot
