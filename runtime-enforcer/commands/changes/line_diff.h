// Compares two texts by lines, with Myers's algorithm. It is ours because a review may have tens of
// thousands of files, and starting diff(1) for one costs a hundred times what comparing it does.
// The result is shortest, unless one stretch of the texts differs in many hundreds of lines.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::overlay {

// Each line with its newline, which the last may lack.
std::vector<std::string_view> SplitLines(std::string_view text);

// The hunks of a unified diff, with three lines of context. Empty if the texts are equal.
std::string UnifiedHunks(std::string_view old_text, std::string_view new_text);

}  // namespace cordon::overlay
