// `within`: proves that a policy grants nothing beyond its ceilings.
#pragma once

#include <vector>

#include "compiler/check/source_set.h"

namespace cordon::check {

struct NamedCeiling {
  size_t policy;
  ast::Span span;  // The position of its name after `within`.
};

// The ceilings of the policy, of its ancestors and of those ceilings in turn, each once.
std::vector<NamedCeiling> CeilingsOf(const SourceSet& sources, size_t policy);

// With `on_host`, paths are also compared with this host's symbolic links resolved.
void ProveWithin(const SourceSet& sources, const Policy& policy, bool on_host, Diagnostics& diags);

}  // namespace cordon::check
