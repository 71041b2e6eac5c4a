#include "compiler/check/ceilings.h"

#include <algorithm>

#include "compiler/analysis/ceilings.h"
#include "compiler/check/inherit.h"
#include "compiler/syntax/diag.h"
#include "support/text.h"

namespace cordon::check {
namespace {

constexpr size_t kMaxShown = 20;  // The limit for each ceiling.

}  // namespace

std::vector<NamedCeiling> CeilingsOf(const SourceSet& sources, size_t policy) {
  std::vector<NamedCeiling> found = {{policy}};
  for (size_t next = 0; next < found.size(); ++next) {
    for (const size_t member : Lineage(sources, found[next].policy)) {
      for (const auto& [ceiling, span] : sources.policies()[member].ceilings) {
        if (std::ranges::count(found, ceiling, &NamedCeiling::policy) == 0) {
          found.push_back({ceiling, span});
        }
      }
    }
  }
  found.erase(found.begin());
  return found;
}

void ProveWithin(const SourceSet& sources, const Policy& policy, bool on_host, Diagnostics& diags) {
  if (policy.ceilings.empty()) return;
  const Places places = Places::Current();
  for (const Ceiling& ceiling : policy.ceilings) {
    Differences excess = FindExcess(*ceiling.policy, policy, places);
    if (excess.empty() && on_host) excess = FindExcessOnHost(*ceiling.policy, policy, places);
    for (const Difference& each : std::span(excess).first(std::min(excess.size(), kMaxShown))) {
      const Origin& origin = each.after.origin;
      const ast::Span span = sources.OwnSpanOf(origin, policy);
      Diagnostic& diagnostic =
          diags.Report(span, each.proved ? Diag::kBeyondCeiling : Diag::kCeilingUnproved,
                       {Quoted(policy.name), Quoted(ceiling.policy->name), DescribeExcess(each)});
      if (!origin.file.empty() && span.file != sources.SpanOf(origin).file) {
        diagnostic.Hint("the rule is at " + sources.Where(origin));
      }
      if (each.section == "files" && each.example.find("${") != std::string::npos) {
        diagnostic.Hint("confine the param with 'under', or give it with --set");
      }
    }
  }
}

}  // namespace cordon::check
