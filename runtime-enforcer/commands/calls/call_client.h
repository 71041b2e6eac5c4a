// The caller's side of a call.
#pragma once

#include <string>

#include "runtime-enforcer/protocols/call_request.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer {

// Runs a command in the detached sandbox that `word` names, with this process's standard streams,
// once the calls before it are over. An error means that the command's end is not known.
llvm::Expected<RunReport> Call(const std::string& word, CallRequest request);

}  // namespace cordon::enforcer
