#include "compiler/analysis/ceilings.h"

#include "support/text.h"

namespace cordon {

std::string DescribeExcess(const Difference& excess) {
  const auto& [verdict, origin] = excess.before;
  return excess.example + (excess.note.empty() ? "" : " (" + excess.note + ")") + " is " +
         excess.after.verdict + " here, and " + verdict + " there" +
         (origin.file.empty() ? "" : " by " + Printable(origin.ToString()));
}

llvm::Error CheckCeilingsAtLaunch(const Policy& policy, const Places& places,
                                  const FileView::Resolver& mounted) {
  for (const Ceiling& ceiling : policy.ceilings) {
    const Differences excess = FindExcessOnHost(*ceiling.policy, policy, places, mounted);
    if (excess.empty()) continue;
    return MakeError(Printable(excess.front().after.origin.ToString()) +
                     ": this is not within the ceiling " + Quoted(ceiling.policy->name) + ": " +
                     DescribeExcess(excess.front()));
  }
  return llvm::Error::success();
}

}  // namespace cordon
