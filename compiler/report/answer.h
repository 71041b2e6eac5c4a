// How a policy decides an attempt at one isolation level, according to the reference evaluators. If
// the level refuses a rule, the answer assumes a run without that rule, and says so.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/policy/expectation.h"
#include "compiler/policy/file_evaluate.h"
#include "compiler/policy/filter_spec.h"

namespace cordon::report {

// What the enforcer adds to each policy.
struct Surroundings {
  Arch arch = kHostArch;
  std::vector<SyscallRule> (*guards)(const Policy&, Isolation) = nullptr;  // Required.
  Isolation level = Isolation::kLanguage;  // Applies if it is above the policy's own level.
  std::vector<std::string> policy_files;   // The enforcer protects these.
  std::string store;                       // The enforcer hides it.
};

struct Answer {
  Verdict verdict;
  Origin origin;
  std::string reason;                // Any explanation that the rule alone does not give.
  bool exists = true;                // False for a syscall that the architecture lacks.
  std::optional<Action> if_present;  // Where a path's absence from this host changed the verdict.
};

// The policy must outlive it.
class Oracle {
 public:
  Oracle(const Policy& policy, const Surroundings& surroundings);
  Oracle(const Oracle&) = delete;
  Oracle& operator=(const Oracle&) = delete;

  Answer Ask(const Attempt& attempt) const;

 private:
  Answer AskFiles(Access access, const Path& path) const;
  Answer AskInterpreter() const;
  Answer AskMounts(const FileView& files, Access access, const Path& path) const;
  Answer AskLandlock(const FileView& files, Access access, const Path& path) const;
  Answer AskPython(PythonRule::Kind kind, std::string_view name) const;
  Answer AskFilter(const Attempt& attempt) const;

  const Policy& policy_;
  Isolation level_;
  Policy held_;  // The policy as the level enforces it.
  FileView files_;
  FileView present_;  // The view without optional mounts whose sources this host lacks.
  FilterSpec filter_;
};

}  // namespace cordon::report
