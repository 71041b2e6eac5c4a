// Treats HTTP request paths as sets, to find which lines of HTTP blocks can match the same request.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "compiler/analysis/rule_diagram.h"
#include "compiler/policy/network_rules.h"

namespace cordon {

struct RequestPattern {
  enum class Reading {
    kAsWritten,
    kAnyParam,  // A param that is still required may be anything.
    kLenient,   // Matches at least every path that a lenient server may read as a matching one.
  };
  const HttpRule* line;
  // From 0 to 15. Patterns of one group are interchangeable: a search tries each set of groups that
  // can match together, but not each set of their patterns.
  std::optional<unsigned> group;
  Reading reading = Reading::kAsWritten;
};

// Globs with the storage that a search needs.
class GlobSet {
 public:
  void Add(std::string glob, RequestPattern::Reading reading = RequestPattern::Reading::kAsWritten,
           std::optional<unsigned> group = std::nullopt) {
    patterns_.push_back({&lines_.emplace_back(HttpRule{.path = std::move(glob)}), group, reading});
  }
  const std::vector<RequestPattern>& patterns() const { return patterns_; }

 private:
  std::deque<HttpRule> lines_;
  std::vector<RequestPattern> patterns_;
};

struct RequestMatch {
  std::string path;
  std::vector<uint32_t> matched;        // Indices of patterns.
  std::vector<uint32_t> without_slash;  // The patterns that match the path without its final slash.
};

// Calls `visit` for each way in which some of the patterns can match. False if the budget ran out.
bool ForEachRequestPath(std::span<const RequestPattern> patterns, StepBudget& budget,
                        llvm::function_ref<void(const RequestMatch&)> visit);

}  // namespace cordon
