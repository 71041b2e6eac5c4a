// What `cordon compile` writes: each target's files, the policy, and a manifest of them all.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "compiler/bpf/compile.h"
#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "compiler/targets/bundle_folder.h"

namespace cordon {

enum class Target { kBpf, kCgroup };

// Refuses by name a target that this version cannot emit.
llvm::Expected<std::set<Target>> ParseTargets(std::span<const std::string> names);

struct BundleOptions {
  std::set<Target> targets;
  Arch arch = kHostArch;
  FilterBackend backend = FilterBackend::kCordon;
  AcceptMissing accept_missing;
};

struct Bundle {
  BundleFiles files;
  std::vector<std::string> warnings;  // Whole lines, safe to print.
};

// The same policy and options give the same bytes. Fails on a rule that a target answers for and
// cannot enforce.
llvm::Expected<Bundle> BuildBundle(const Policy& policy, BundleOptions options);

}  // namespace cordon
