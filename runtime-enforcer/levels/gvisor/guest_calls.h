// Decides the calls that init holds inside gVisor, as the tracer does on the host, and journals
// them.
#pragma once

#include <functional>
#include <map>

#include "runtime-enforcer/monitor/interceptor.h"
#include "runtime-enforcer/monitor/observe/observer.h"
#include "runtime-enforcer/protocols/gvisor_protocol.h"

namespace cordon::enforcer::gvisor {

struct GuardOptions {
  FileAudit depth;
  bool counts_threads;
  bool replaces_termios2;  // See init/terminal_requests.h.
  bool has_network = false;
};

// The policy's filter and Cordon's guards.
FilterSpec GuestFilter(const SyscallRules& rules, const GuardOptions& options);

// What init is to read of each stopped call.
std::vector<PathSlot> PathSlots();

// The thread of the latest Stop, built from the data that init sent.
class GuestTracee final : public Tracee {
 public:
  void Show(Stop stop) { stop_ = std::move(stop); }
  void Remember(pid_t process, std::vector<std::string> arguments);
  const Stop& stop() const { return stop_; }

  void Choose(pid_t /*thread*/) override {}
  pid_t thread() const override { return stop_.pid; }
  bool Read(uint64_t address, std::span<char> bytes) const override;
  std::optional<std::string> ReadPath(uint64_t address) const override;
  std::optional<std::string> PathOf(int descriptor) override;
  Caller Identify() const override { return {stop_.program, thread(), stop_.call}; }
  std::vector<std::string> Arguments() const override;

 private:
  const std::string* BytesAt(uint64_t address) const;

  Stop stop_;
  std::map<pid_t, std::vector<std::string>> arguments_;  // The arguments of the last few processes.
};

class GuestCalls {
 public:
  using Sender = std::function<llvm::Error(Reply)>;

  GuestCalls(const InterceptContext& context, GuestTracee& tracee, Observer& observer,
             Sender reply);

  llvm::Error OnStop(Stop stop);
  llvm::Error OnExecuted(const Executed& executed);

 private:
  llvm::Error Proceed(const SyscallProbe& probe);

  const InterceptContext& context_;
  GuestTracee& tracee_;
  Observer& observer_;
  Sender reply_;
};

}  // namespace cordon::enforcer::gvisor
