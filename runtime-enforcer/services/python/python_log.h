// Turns the guard's reports of refusals into events and into lines for a person. The guard shares
// its process with the workload, so these events have the basis `claimed`.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/policy/runtime_rules.h"
#include "runtime-enforcer/monitor/fold.h"

namespace cordon::enforcer {

class PythonLog {
 public:
  // Each event starts as a copy of `who`.
  PythonLog(std::span<const PythonRule> rules, audit::Event who, EventSink sink);

  // `fields` are the kind, the name, the rule, the fix and the line. Fails on anything else.
  llvm::Error Add(llvm::ArrayRef<llvm::StringRef> fields);
  llvm::Error Flush();
  std::string Summary() const;

 private:
  struct Tally {
    Fold fold;
    std::string what;
    std::string fix;
    size_t order = 0;
  };

  std::set<std::string> places_ = {"default"};
  audit::Event who_;
  EventSink sink_;
  std::map<std::string, Tally> tallies_;
};

}  // namespace cordon::enforcer
