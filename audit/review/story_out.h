// A run's story in words, on a terminal and as JSON.
#pragma once

#include <cstddef>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "audit/review/source.h"
#include "audit/review/story.h"

namespace cordon::audit {

// Names and values for the header of a run's story.
std::vector<std::pair<std::string, std::string>> RunFacts(const RunEntry& run);

// Explains why a list is empty. `subject`, unless it is "", is what the run had to observe to fill
// the list.
std::string NoneText(const RunEntry& run, const std::string& subject);

std::string ExecutionText(const Execution& execution);

using LineVisitor = llvm::function_ref<void(const std::vector<std::string>&)>;

// Rule, count, kind, verdict, target and fix, for at most `each` targets of each rule.
void ForEachRefusalLine(const Story& story, size_t each, LineVisitor visit);

// Host, bytes out and in, connections, requests, denials and secrets. Returns how many hosts it
// left out.
int64_t ForEachHostLine(const Story& story, size_t max_lines, LineVisitor visit);

// No list has more than `max_lines`.
void PrintStory(const RunEntry& run, const Story& story, size_t max_lines, std::FILE* out);

// On one line: the members of RunJson, and `processes`, `timeline`, `denials` and `hosts`.
std::string StoryJson(const RunEntry& run, const Story& story);

}  // namespace cordon::audit
