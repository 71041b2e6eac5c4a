// Says how far an answer reaches: an empty one is only as good as what the runs observed.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "audit/review/source.h"

namespace cordon::audit {

// The entries of a run's `observed` that it needs for its answer to be whole.
std::vector<std::string> Subjects(const Query& query);

// With a subject, only those that observed it and still have their events.
uint64_t CountRuns(const std::vector<RunClass>& classes, const std::string& subject = "");

// One line each: how many of the runs did not observe each subject, and how many are not whole.
std::vector<std::string> ExplainCoverage(const std::vector<std::string>& subjects,
                                         const std::vector<RunClass>& classes);

// All that a person must know to read the answer to a query rightly, one line each.
llvm::Expected<std::vector<std::string>> ExplainAnswer(Source& source, const Query& query,
                                                       bool any_match);

}  // namespace cordon::audit
