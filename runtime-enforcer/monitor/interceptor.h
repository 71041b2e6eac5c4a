// How a call that the filter stops reaches the monitor. Either way the monitor decides again from
// the call's registers, and never trusts what a filter returned: the workload may add its own.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "compiler/policy/filter_spec.h"
#include "runtime-enforcer/monitor/session.h"
#include "runtime-enforcer/monitor/syscall_log.h"

namespace cordon::enforcer {

// Sees what a traced workload is about to do.
class CallObserver {
 public:
  // Returns the call's errno or 0, or nothing for a call that is the kernel's to make. It may
  // change the arguments with which such a call goes on.
  virtual llvm::Expected<std::optional<int>> OnCall(pid_t thread, SyscallProbe& probe) = 0;
  // Whether the call that has just gone on may wait for another process, as a FIFO's open does.
  virtual bool CallMayWait() const = 0;
  // Whether WatchesReturn may hold for this call, if it goes on now.
  virtual bool WatchesOpens(const SyscallProbe& probe) const = 0;
  // Whether the call that has just gone on is to be stopped again when it returns.
  virtual bool WatchesReturn(pid_t thread, llvm::function_ref<bool()> has_own_descriptors) = 0;
  virtual llvm::Error OnReturned(pid_t thread, bool failed) = 0;
  virtual llvm::Error OnExecuted(pid_t process) = 0;

 protected:
  ~CallObserver() = default;
};

// Changes the arguments of a call that the policy lets run.
class CallAmender {
 public:
  // A call that stopped at a seccomp listener can be answered, but not changed.
  enum class Means { kRewrite, kAnswerOnly };
  static constexpr int kProceed = -1;

  // Returns kProceed, or the errno or 0 with which the call is to end at once.
  virtual int Amend(pid_t thread, SyscallProbe& probe, Means means) = 0;

 protected:
  ~CallAmender() = default;
};

// Makes a call in the workload's place. Returns its errno or 0, or nothing for a call that is the
// kernel's to make.
using CallBroker = std::function<std::optional<int>(pid_t thread, const SyscallProbe& probe)>;

struct InterceptContext {
  const FilterSpec& spec;
  SyscallLog& log;
  Session& session;
  uint64_t cookie = 0;
  CallObserver* observer = nullptr;  // Only a tracer has one.
  CallBroker broker;
  CallAmender* amender = nullptr;

  // Whether the call is Cordon's own execve of the command, or its exit after that failed.
  bool IsOwn(const SyscallProbe& probe) const { return probe.args[5] == cookie; }

  // Puts an `ask` to the services, and journals the answer before it is passed to `act` as the
  // errno, or 0.
  llvm::Error Ask(pid_t thread, const SyscallProbe& probe, const Decision& decision,
                  std::function<llvm::Error(int error)> act) const;
};

}  // namespace cordon::enforcer
