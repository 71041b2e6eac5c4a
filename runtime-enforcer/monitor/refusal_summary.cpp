#include "runtime-enforcer/monitor/refusal_summary.h"

#include <algorithm>
#include <span>

#include "support/text.h"

namespace cordon::enforcer {

std::string SummariseRefusals(const char* one, const char* many,
                              const std::vector<RefusedKind>& kinds) {
  constexpr size_t kShown = 8;
  if (kinds.empty()) return "";
  uint64_t total = 0;
  for (const RefusedKind& kind : kinds) total += kind.count;
  std::string text =
      "cordon: refused " + std::to_string(total) + " " + (total == 1 ? one : many) + "\n";
  for (const RefusedKind& kind : std::span(kinds).first(std::min(kinds.size(), kShown))) {
    text += "  " + kind.what;
    if (kind.count > 1) text += ", " + std::to_string(kind.count) + " times";
    text += "\n    " + Pasteable(kind.remedy) + "\n";
  }
  if (kinds.size() > kShown)
    text += "  and " + std::to_string(kinds.size() - kShown) + " more kinds\n";
  return text;
}

}  // namespace cordon::enforcer
