// The run's `hide` and `protect` rules, asked about paths on the host.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/glob.h"
#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::overlay {

class Guards {
 public:
  enum class Rules { kAll, kExceptStdGit };

  static llvm::Expected<Guards> Parse(const ChangeSet& set);

  // "hidden by FILE:LINE" or the like, if any mount shows the path under a rule's pattern.
  std::string Covering(const std::string& path, FileState::Type type,
                       Rules rules = Rules::kAll) const;

 private:
  struct Parsed {
    const Guard* guard;
    PathGlob pattern;
    std::string last_name;  // If it has no wildcard. It rules out most paths at once.
  };

  explicit Guards(const ChangeSet& set) : set_(&set) {}

  const ChangeSet* set_;
  std::vector<Parsed> guards_;
};

}  // namespace cordon::overlay
