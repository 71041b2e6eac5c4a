// Compares what two policies grant, by meaning. Each section is decided exactly or within a budget,
// and whatever cannot be decided counts as wider.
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
  // Written in the syntax of a test where possible: `syscall socket(2, 1, 0)`. Paths are host
  // paths.
  std::string example;
  Side before;
  Side after;
  std::vector<std::string> also;  // More examples that the same two rules decide in the same way.
  std::string note;               // When the example holds, if not always.
  bool proved = true;             // False if the difference is possible but not proved.
};

using Differences = std::vector<Difference>;

// All that a reviewer should see, section by section. It depends on nothing but the two policies.
Differences ComparePolicies(const Policy& before, const Policy& after);

// What `policy` grants beyond `ceiling`.
Differences FindExcess(const Policy& ceiling, const Policy& policy, const Places& places);

// Like FindExcess, for files only and with the host's symbolic links resolved. `mounted` gives the
// real sources of `policy`; by default they are looked up here.
Differences FindExcessOnHost(const Policy& ceiling, const Policy& policy, const Places& places,
                             const FileView::Resolver& mounted = {});

}  // namespace cordon
