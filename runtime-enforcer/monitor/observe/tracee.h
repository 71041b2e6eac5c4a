// Reads a call's arguments from a stopped thread. Its other threads can change them before the
// kernel reads them, so what is read here is only what the workload claimed.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/process_info.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class Tracee {
 public:
  // Cheap if it is the thread that was chosen last.
  virtual void Choose(pid_t thread) = 0;
  virtual pid_t thread() const = 0;

  // On failure these leave errno: EFAULT is the workload's own mistake, EPERM a thread that is not
  // ours to read.
  virtual bool Read(uint64_t address, std::span<char> bytes) const = 0;
  virtual std::optional<std::string> ReadPath(uint64_t address) const = 0;

  // The path, as the workload sees it, of a descriptor or of AT_FDCWD.
  virtual std::optional<std::string> PathOf(int descriptor) = 0;

  virtual Caller Identify() const = 0;
  virtual std::vector<std::string> Arguments() const = 0;
  // How many times the thread made the call.
  virtual uint64_t repeats() const { return 1; }

 protected:
  ~Tracee() = default;
};

// A thread of the host's kernel.
class HostTracee final : public Tracee {
 public:
  void Choose(pid_t thread) override;
  pid_t thread() const override { return thread_; }
  bool Read(uint64_t address, std::span<char> bytes) const override;
  std::optional<std::string> ReadPath(uint64_t address) const override;
  std::optional<std::string> PathOf(int descriptor) override;
  Caller Identify() const override { return CallerOf(thread_); }
  std::vector<std::string> Arguments() const override { return ArgumentsOf(thread_).words; }

 private:
  pid_t thread_ = -1;
  UniqueFd folder_;  // Its own in /proc.
};

}  // namespace cordon::enforcer
