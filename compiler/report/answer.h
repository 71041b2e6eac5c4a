// What a policy says to an attempt, by the reference evaluators.
#pragma once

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
  std::vector<std::string> policy_files;  // Which it protects.
  std::string store;                      // Which it hides.
};

struct Answer {
  Verdict verdict;
  Origin origin;
  std::string reason;  // What the rule alone does not make plain.
  bool exists = true;  // False for a syscall that the architecture lacks.
};

// The policy must outlive it.
class Oracle {
 public:
  Oracle(const Policy& policy, const Surroundings& surroundings);

  Answer Ask(const Attempt& attempt) const;

 private:
  bool IsLeftOutside(const std::string& inside) const;
  Answer AskFiles(Access access, const Path& path) const;
  Answer AskNetwork(const Attempt& attempt) const;
  Answer AskFilter(const Attempt& attempt) const;

  const Policy& policy_;
  FileView files_;
  FilterSpec filter_;
};

}  // namespace cordon::report
