// What the journal and the call server are told of a call, and what a call may not ask for.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/call_request.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer {

// The variables that carry a secret's stand-in or the run's authorities. A real secret in their
// place would enter the sandbox, and other authorities would break or bypass the run's own.
class ReservedVariables {
 public:
  ReservedVariables() = default;
  // `env` is the sandbox's, with what the services have added.
  ReservedVariables(const Policy& policy, const std::vector<EnvRule>& env);

  llvm::Error Check(const CallRequest& request) const;

 private:
  std::map<std::string, std::string> reasons_;
};

// It has the names of the variables, and not their values. A very long command is cut.
audit::CallStart FactsOf(const CallRequest& request);

// The fields that depend only on the request.
calls::Start OrderFor(CallRequest request);

audit::Event EventOf(Transfer file, int64_t call, audit::Basis basis);
audit::Event EventOf(calls::Signal signal);

// The call server sees only a signal, so this adds the cause from the call's denials.
audit::Outcome WithCause(audit::Outcome outcome, const std::vector<Denial>& denials);

}  // namespace cordon::enforcer
