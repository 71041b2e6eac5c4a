// Answers from the store on this machine. The index says which lines match, and the lines
// themselves are read from the journals.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "audit/index/index.h"
#include "audit/review/source.h"

namespace cordon::audit {

// How far a reader has come in one run.
struct RunPlace {
  std::string id;
  int64_t lines = 0;
  bool over = false;  // Whether the run can write no more events.
};

class StoreSource : public Source {
 public:
  explicit StoreSource(Index& index);
  StoreSource(const StoreSource&) = delete;
  StoreSource& operator=(const StoreSource&) = delete;

  llvm::Error ForEachRun(const RunFilter& filter,
                         llvm::function_ref<llvm::Error(const RunEntry&)> visit) override;
  llvm::Expected<std::vector<RunClass>> Classify(const RunFilter& filter) override;
  llvm::Error ForEachEvent(const Query& query, EventVisitor visit) override;
  llvm::Error ForEachGroup(const Query& query, const std::vector<std::string>& fields,
                           llvm::function_ref<void(const Group&)> visit) override;

  // ForEachEvent for one run, without its lines before `first_line`.
  llvm::Error ForEachEventFrom(const Query& query, int64_t first_line, EventVisitor visit);

  // The latest `count` events that match, in the order of time.
  llvm::Error ForEachLatestEvent(const Query& query, int64_t count, EventVisitor visit);

  // The run `first` and all that began later; all runs if there is no such run.
  llvm::Expected<std::vector<RunPlace>> PlacesFrom(const std::string& first);

  llvm::Expected<std::string> FindRun(const std::string& name);

  Index& index() { return index_; }

 private:
  struct Selection;

  llvm::Expected<std::string> RunCondition(const RunFilter& filter);
  llvm::Expected<Selection> Select(const Query& query, int64_t first_line = 0);
  llvm::Error VisitLines(const std::string& events, EventVisitor visit);

  Index& index_;
  Database& database_;
  std::optional<Glob> wanted_;  // What the SQL function `wanted` tests.
};

}  // namespace cordon::audit
