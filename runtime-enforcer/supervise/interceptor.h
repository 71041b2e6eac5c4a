// How a call that the filter stops reaches the monitor. Either way the monitor decides again from
// the call's registers, and never trusts what a filter returned: the workload may add its own.
#pragma once

#include <cstdint>

#include "compiler/policy/filter_spec.h"
#include "runtime-enforcer/supervise/session.h"
#include "runtime-enforcer/supervise/syscall_log.h"

namespace cordon::enforcer {

struct InterceptContext {
  const FilterSpec& spec;
  SyscallLog& log;
  Session& session;
  uint64_t cookie;

  // Whether the call is Cordon's own execve of the command, or its exit after that failed.
  bool IsOwn(const SyscallProbe& probe) const { return probe.args[5] == cookie; }
};

}  // namespace cordon::enforcer
