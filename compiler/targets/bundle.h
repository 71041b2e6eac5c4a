// What `cordon compile` writes: each target's files, the policy, and a manifest of them all.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "compiler/targets/emission.h"

namespace cordon {

// Each once, in a fixed order. Refuses by name a target that this version cannot emit.
llvm::Expected<std::vector<std::string_view>> ParseTargets(std::span<const std::string> names);

struct BundleOptions {
  std::vector<std::string_view> targets;
  TargetOptions target;
  AcceptMissing accept_missing;
};

struct Bundle {
  BundleFiles files;
  std::vector<std::string> warnings;  // Whole lines, safe to print.
  std::vector<std::string> commands;  // That use the targets, from the bundle's folder.
};

// The same policy and options give the same bytes. Fails on a rule that a target answers for and
// cannot enforce.
llvm::Expected<Bundle> BuildBundle(const Policy& policy, BundleOptions options);

}  // namespace cordon
