#include "runtime-enforcer/monitor/minimum.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/runtime_evaluate.h"
#include "runtime-enforcer/monitor/refusals.h"

namespace cordon::enforcer {

std::string VersionIn(std::string_view text) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::StringRef(text).ltrim().split('\n').first.split(words, ' ');
  for (llvm::StringRef word : words) {
    // Firecracker's "v1.16.1", gVisor's "release-20240101.0" and Debian's "0.0~20221219.0".
    for (const char* const prefix : {"v", "release-", "0.0~"}) word.consume_front(prefix);
    const llvm::StringRef numbers =
        word.take_while([](char letter) { return llvm::isDigit(letter) || letter == '.'; });
    const llvm::StringRef rest = word.drop_front(numbers.size());
    // A commit's hash may begin with digits, or have nothing else.
    if (!numbers.contains('.') || !llvm::isDigit(numbers.front())) continue;
    if (rest.empty() || !llvm::isAlpha(rest.front())) return numbers.rtrim('.').str();
  }
  return "";
}

llvm::Error CheckMinimum(const Policy& policy, Minimum::Component component, std::string_view found,
                         AcceptMissing& accept) {
  const Minimum* const minimum = BindingMinimum(policy.minimums, component);
  const std::string version = VersionIn(found);
  if (minimum == nullptr ||
      (!version.empty() && std::is_gteq(CompareVersions(version, minimum->version)))) {
    return llvm::Error::success();
  }
  const std::string name(ComponentName(component));
  const bool is_kernel = component == Minimum::Component::kKernel;
  Refusals refusals(accept);
  refusals.UnlessWaived(
      minimum->origin,
      "the policy needs " + name + " " + minimum->version + " or later, and " +
          (is_kernel ? "the guest's " : "this host's ") +
          (version.empty() ? "does not say its version" : "is " + version) + "; " +
          (is_kernel ? "run `cordon vm prepare --update`, or name another in `vm { }`"
                     : "put a later one first on PATH"),
      Feature::kMinimum);
  return refusals.Take();
}

}  // namespace cordon::enforcer
