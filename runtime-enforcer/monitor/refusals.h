// Collects the rules that cannot be enforced, so that one failed start names them all.
#pragma once

#include <set>
#include <string>

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"

namespace cordon::enforcer {

class Refusals {
 public:
  explicit Refusals(AcceptMissing& accept) : accept_(accept) {}

  void Add(const Origin& origin, const std::string& problem);

  // The error also names the flag that waives `feature`.
  void UnlessWaived(const Origin& origin, const std::string& problem, Feature feature);

  llvm::Error Take() { return std::move(errors_); }

 private:
  AcceptMissing& accept_;
  std::set<std::string> seen_;
  llvm::Error errors_ = llvm::Error::success();
};

// The refusal of `what` by a level that makes no namespace.
std::string NeedsNamespaces(std::string_view level, const std::string& what);

// Refuses the settings and grants that no level without namespaces can enforce, on any kernel.
void RefuseWithoutNamespaces(const Policy& policy, std::string_view level, Refusals& refusals);

}  // namespace cordon::enforcer
