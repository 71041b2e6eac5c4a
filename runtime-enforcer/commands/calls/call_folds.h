// Counts folded events separately for each call. The run's own Folds would put the repeats of
// several calls in one line.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "audit/store/recorder.h"
#include "runtime-enforcer/monitor/fold.h"

namespace cordon::enforcer {

class CallFolds {
 public:
  // Ignores an event that has a line of its own.
  llvm::Error Add(const audit::Event& event, audit::Recorder& recorder);
  // Call it before a call ends.
  llvm::Error Flush(audit::Recorder& recorder);
  // Same contract as Refolder::Claim.
  uint64_t Claim(const audit::Event& line);

 private:
  std::map<std::string, Fold> folds_;
  std::map<std::string, uint64_t> unclaimed_;  // By kind and verdict.
};

}  // namespace cordon::enforcer
