// The changes to a policy file that a run's journal suggests, for `cordon fix`. The workload chose
// what it tried, and a guest words its own suggestions, so each one is checked to be one plain
// rule.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/commands/learn/tries.h"

namespace cordon::learn {

struct PolicyFix {
  std::string section;  // "mounts"
  std::string rule;
  std::string why;  // Safe to print.
};

class Fixes {
 public:
  // Leaves out what the file at `path` has already, and what one of its tests forbids.
  static llvm::Expected<Fixes> Find(const Tries& tries, const std::string& path);

  const std::vector<PolicyFix>& offered() const { return offered_; }
  // The refusals for which no rule is offered, safe to print.
  const std::vector<std::string>& notes() const { return notes_; }

  // The file's bytes as they are, and as they would be with `chosen`. Fails if that is not a valid
  // policy.
  const std::string& bytes() const { return bytes_; }
  llvm::Expected<std::string> BytesWith(const std::vector<PolicyFix>& chosen) const;

 private:
  struct Changed {
    std::string text;
    std::vector<std::string> failures;  // A test's name for each of its expectations that fails.
  };

  llvm::Expected<Changed> Change(const std::vector<PolicyFix>& chosen) const;

  std::string path_;
  std::string policy_;
  std::string bytes_;
  std::vector<PolicyFix> offered_;
  std::vector<std::string> notes_;
};

}  // namespace cordon::learn
