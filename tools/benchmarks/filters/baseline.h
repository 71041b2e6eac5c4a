// The filter that libseccomp makes of a policy when it is driven as runc drives it: one rule for
// each alternative, with 64-bit comparisons.
//
// That is not `--backend libseccomp`, which pays to be exact. Here whatever libseccomp cannot say
// is left out, which only makes its filter smaller: ENOSYS for newer calls, precedence between
// rules, and a second test of one argument.
#pragma once

#include <vector>

#include "compiler/bpf/libseccomp_filter.h"

namespace cordon {

class Baseline {
 public:
  explicit Baseline(const FilterSpec& spec);

  // Does only libseccomp's own work, so it can be timed.
  llvm::Expected<BpfProgram> Emit(LibseccompFilter::Shape shape) const;

 private:
  struct Rule {
    uint32_t number;
    uint32_t value;
    std::vector<scmp_arg_cmp> tests;
  };

  Arch arch_;
  uint32_t fallback_;
  std::vector<Rule> rules_;
};

}  // namespace cordon
