// What a policy says to an attempt, by the reference evaluators.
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
  std::vector<SyscallRule> guards;
  std::vector<SyscallRule> process_guards;  // In their place at level `process`.
  Isolation level = Isolation::kLanguage;   // If it is above the policy's own.
  std::vector<std::string> policy_files;    // Which it protects.
  std::string store;                        // Which it hides.
};

struct Answer {
  Verdict verdict;
  Origin origin;
  std::string reason;                // What the rule alone does not make plain.
  bool exists = true;                // False for a syscall that the architecture lacks.
  std::optional<Action> if_present;  // Where a path's absence from this host changed the verdict.
};

// The policy must outlive it.
class Oracle {
 public:
  Oracle(const Policy& policy, const Surroundings& surroundings);

  Answer Ask(const Attempt& attempt) const;

 private:
  Answer AskRules(const Attempt& attempt) const;
  Answer AskFiles(Access access, const Path& path) const;
  Answer AskMounts(const FileView& files, Access access, const Path& path) const;
  Answer AskLandlock(const FileView& files, Access access, const Path& path) const;
  Answer AskPython(PythonRule::Kind kind, std::string_view name) const;
  Answer AskNetwork(const Attempt& attempt) const;
  Answer AskFilter(const Attempt& attempt) const;

  const Policy& policy_;
  Isolation level_;
  FileView files_;
  FileView present_;  // Without the optional mounts whose sources this host lacks.
  FilterSpec filter_;
};

}  // namespace cordon::report
