#include "runtime-enforcer/supervise/refusals.h"

#include "support/text.h"

namespace cordon::enforcer {

void Refusals::Add(const Origin& origin, const std::string& problem) {
  const std::string message =
      origin.file.empty() ? problem : Printable(origin.ToString()) + ": " + problem;
  // A list or a group makes many rules of one line.
  if (seen_.insert(message).second)
    errors_ = llvm::joinErrors(std::move(errors_), MakeError(message));
}

void Refusals::UnlessWaived(const Origin& origin, const std::string& problem, Feature feature) {
  if (accept_.Waive(feature)) return;
  Add(origin,
      problem + "; go on without it by --accept-missing " + std::string(FeatureName(feature)));
}

}  // namespace cordon::enforcer
