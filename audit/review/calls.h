// Finds the calls of detached sandboxes. Calls overlap, and a call's processes may outlive it, so
// its events are those that carry its number.
#pragma once

#include <string>
#include <vector>

#include "audit/review/source.h"

namespace cordon::audit {

// The calls, in the chosen runs, that match each of `wanted`: a call's number, or a label as K=V.
llvm::Expected<std::vector<RunCalls>> FindCalls(Source& source, const RunFilter& runs,
                                                const std::vector<std::string>& wanted);

}  // namespace cordon::audit
