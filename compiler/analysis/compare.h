// What one policy grants and another does not, by meaning. Each section is decided exactly or
// within a budget, and what cannot be decided counts as wider.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/file_evaluate.h"

namespace cordon {

struct Difference {
  enum class Effect { kWider, kNarrower, kChanged };
  struct Side {
    std::string verdict;  // "allow", "deny (hidden)", "512MiB".
    Origin origin;
  };

  Effect effect = Effect::kWider;
  std::string_view section;
  // Where a test could say it, as a test would: `syscall socket(2, 1, 0)`. Paths are the host's.
  std::string example;
  Side before;
  Side after;
  std::vector<std::string> also;  // More that the same two rules decide alike.
  std::string note;               // When the example holds, if not always.
  bool proved = true;             // Otherwise it could not be ruled out.
};

using Differences = std::vector<Difference>;

// All that a reviewer should see, section by section. It depends on nothing but the two policies.
Differences ComparePolicies(const Policy& before, const Policy& after);

// What `policy` grants beyond `ceiling`.
Differences FindExcess(const Policy& ceiling, const Policy& policy, const Places& places);

// The same for files alone, with the host's symbolic links resolved. `mounted` gives the real
// sources of `policy`; by default they are looked up here.
Differences FindExcessOnHost(const Policy& ceiling, const Policy& policy, const Places& places,
                             const FileView::Resolver& mounted = {});

}  // namespace cordon
