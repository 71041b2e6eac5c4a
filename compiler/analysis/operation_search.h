// Finds the fetches, pushes, deletions and tool calls that one side treats more mildly than
// another.
#pragma once

#include "compiler/analysis/compare_sections.h"
#include "compiler/policy/network_evaluate.h"

namespace cordon::compare {

using OperationKind = Operation::Kind;

struct OperationLine {
  const OperationRule* rule;
  bool lapsed = false;

  bool Grants() const { return !lapsed && rule->action != Action::kDeny; }
  bool IsTool() const { return rule->kind == OperationKind::kTool; }
};

// A host's blocks, or the `mcp` section.
struct OperationSide {
  std::vector<OperationLine> lines;
  Origin otherwise;                      // Where a denial is from, if no line matches.
  const HostRule* connection = nullptr;  // Null for the `mcp` section.
  NetworkRules rules;  // The blocks alone, for the evaluator. They match every name.

  const OperationLine* First(bool tools) const {
    const auto found = std::ranges::find(lines, tools, &OperationLine::IsTool);
    return found == lines.end() ? nullptr : &*found;
  }
};

inline constexpr const char* kNoteOnLines =
    "going by lines of one kind; those of another may overrule them for this very path";

// An endpoint that OperationSide::rules match.
inline const Endpoint& AnyEndpoint() {
  static const Endpoint endpoint{"example.com", {}, 443};
  return endpoint;
}

// `origin_url` is empty for the `mcp` section. Returns false if the budget ran out.
bool FindMilderOperations(const OperationSide& other, const OperationSide& has, OperationKind kind,
                          const std::string& origin_url, StepBudget& budget, Differences& into);

}  // namespace cordon::compare
