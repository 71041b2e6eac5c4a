// A run's story on a terminal, and as JSON.
#pragma once

#include <cstddef>
#include <cstdio>
#include <string>

#include "audit/review/source.h"
#include "audit/review/story.h"

namespace cordon::audit {

// No list has more than `max_lines`.
void PrintStory(const RunEntry& run, const Story& story, size_t max_lines, std::FILE* out);

// On one line: the members of RunJson, and `processes`, `timeline`, `denials` and `hosts`.
std::string StoryJson(const RunEntry& run, const Story& story);

}  // namespace cordon::audit
