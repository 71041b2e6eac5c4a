// Puts a policy through every target, for the fuzzers and for the test of generated policies.
#pragma once

#include <cstddef>

#include "compiler/policy/policy.h"
#include "compiler/targets/bundle_folder.h"

namespace cordon::fuzz {

// The files of each target that takes the policy, with every feature accepted as missing. `variant`
// picks the options. A broken property aborts.
BundleFiles EmitEverywhere(const cordon::Policy& policy, size_t variant);

}  // namespace cordon::fuzz
