// Finds the calls of detached sandboxes. Calls do not overlap, so each is one contiguous range of a
// journal.
#pragma once

#include <string>
#include <vector>

#include "audit/review/source.h"

namespace cordon::audit {

// The calls, in the chosen runs, that match each of `wanted`: a call's number, or a label as K=V.
// A call that has not ended reaches to its journal's end.
llvm::Expected<std::vector<Stretch>> FindCalls(Source& source, const RunFilter& runs,
                                               const std::vector<std::string>& wanted);

}  // namespace cordon::audit
