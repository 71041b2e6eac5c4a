// Reads a call's arguments from a stopped thread. Its other threads can change them before the
// kernel reads them, so what is read here is only what the workload claimed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "support/unique_fd.h"

namespace cordon::enforcer {

class Tracee {
 public:
  // Cheap if it is the thread that was chosen last.
  void Choose(pid_t thread);
  pid_t thread() const { return thread_; }

  // On failure these leave errno: EFAULT is the workload's own mistake, EPERM a thread that is not
  // ours to read.
  bool Read(uint64_t address, std::span<char> bytes) const;
  std::optional<std::string> ReadPath(uint64_t address) const;

  // The path, as the workload sees it, of a descriptor or of AT_FDCWD.
  std::optional<std::string> PathOf(int descriptor);

 private:
  pid_t thread_ = -1;
  UniqueFd folder_;  // Its own in /proc.
};

}  // namespace cordon::enforcer
