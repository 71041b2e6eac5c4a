// Explains how complete an answer is. An empty answer means little if the runs did not observe the
// subject.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "audit/review/source.h"

namespace cordon::audit {

// The entries that a run's `observed` list must have for the query's answer to be complete.
std::vector<std::string> Subjects(const Query& query);

// Counts the runs. With a subject, counts only those that observed it and still have their events.
uint64_t CountRuns(const std::vector<RunClass>& classes, const std::string& subject = "");

// One line each: how many of the runs did not observe each subject, and how many are incomplete.
std::vector<std::string> ExplainCoverage(const std::vector<std::string>& subjects,
                                         const std::vector<RunClass>& classes);

// The caveats that a person needs to interpret a query's answer, one per line.
llvm::Expected<std::vector<std::string>> ExplainAnswer(Source& source, const Query& query,
                                                       bool any_match);

}  // namespace cordon::audit
