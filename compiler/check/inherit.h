// `extends`: merges a policy with its ancestors.
#pragma once

#include <vector>

#include "compiler/check/layer.h"
#include "compiler/check/source_set.h"

namespace cordon::check {

// A policy and its ancestors, each once and before all of its own ancestors.
std::vector<size_t> Lineage(const SourceSet& sources, size_t policy);

// `layers` has one entry for each of the policies of `sources`. Reports rules that conflict. The
// result lacks its sources and params.
Policy Inherit(const SourceSet& sources, const std::vector<Layer>& layers, size_t policy,
               Diagnostics& diags);

}  // namespace cordon::check
