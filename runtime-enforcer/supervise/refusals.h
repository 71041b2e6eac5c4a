// Collects the rules that cannot be enforced, so that one failed start names them all.
#pragma once

#include <set>
#include <string>

#include "compiler/policy/feature.h"
#include "compiler/policy/origin.h"

namespace cordon::enforcer {

class Refusals {
 public:
  explicit Refusals(AcceptMissing& accept) : accept_(accept) {}

  void Add(const Origin& origin, const std::string& problem);

  // The message goes on to name the flag that waives `feature`.
  void UnlessWaived(const Origin& origin, const std::string& problem, Feature feature);

  llvm::Error Take() { return std::move(errors_); }

 private:
  AcceptMissing& accept_;
  std::set<std::string> seen_;
  llvm::Error errors_ = llvm::Error::success();
};

}  // namespace cordon::enforcer
