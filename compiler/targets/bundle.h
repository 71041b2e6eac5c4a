// What `cordon compile` writes: each target's files, the policy, and a manifest of them all.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "compiler/targets/emission.h"

namespace cordon {

// Returns each target once, in a fixed order. The error names any target that this version cannot
// emit.
llvm::Expected<std::vector<std::string_view>> ParseTargets(std::span<const std::string> names);

struct BundleOptions {
  std::vector<std::string_view> targets;
  TargetOptions target;
  AcceptMissing accept_missing;
};

struct Bundle {
  BundleFiles files;
  std::vector<std::string> warnings;  // Whole lines, safe to print.
  // The commands that use the targets, to be run from the bundle's folder.
  std::vector<std::string> commands;
};

// The same policy and options give the same bytes. Fails if a target is responsible for a rule and
// cannot enforce it.
llvm::Expected<Bundle> BuildBundle(const Policy& policy, BundleOptions options);

}  // namespace cordon
