// Gives the events that runs have written since the last look, each exactly once.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "audit/review/store_source.h"

namespace cordon::audit {

class Follower {
 public:
  // Marks everything now in the store as seen.
  llvm::Error SkipToEnd(StoreSource& source);

  // `query` names its run, if any, by its whole id. Events of different runs come in the order of
  // time, unless more than a few thousand are new.
  llvm::Error ForEachNewEvent(StoreSource& source, const Query& query, Source::EventVisitor visit);

  // Whether the run could write no more when it was last looked at.
  bool IsOver(const std::string& run) const;

 private:
  void Remember(const std::vector<RunPlace>& places);

  std::string oldest_;  // All runs that began before it are over and seen.
  std::map<std::string, RunPlace> seen_;
};

}  // namespace cordon::audit
