// A source of answers to queries: this machine's store, or a database that many machines ship to.
// Nothing that a source gives has been verified.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "audit/index/rows.h"
#include "support/target_glob.h"

namespace cordon::audit {

// Empty fields choose every run. Times are as FormatTime writes them. A run is in a period if any
// part of it is. A run whose policy and labels are unknown passes those filters.
struct RunFilter {
  std::string run;  // "last", an id, or the start of just one id.
  std::string since;
  std::string until;  // Not included.
  std::string policy;
  std::vector<std::pair<std::string, std::string>> labels;
};

// Some of the calls of one detached sandbox.
struct RunCalls {
  std::string run;
  int64_t first_line = 0;  // The `seq` at which the first of them began.
  std::vector<int64_t> numbers;
};

// Empty fields match every event.
struct Query {
  RunFilter runs;  // Its period also applies to each event.
  std::vector<std::string> verdicts;
  std::vector<std::string> kinds;
  std::optional<Glob> target;
  std::string secret;
  std::optional<std::vector<RunCalls>> within;  // At most one for each run.
  // The values that `git`, `repository` or `tool` may have.
  std::map<std::string, std::vector<std::string>> operation;
};

struct RunEntry {
  std::string id;
  RunState state = RunState::kUnreadable;
  std::string problem;
  std::string started;
  std::string finished;
  // JSON objects with the facts known at the start and at the end. Empty where they are unknown.
  std::string start;
  std::string end;
  int64_t lines = 0;
  std::string folder;  // Empty unless the run is on this machine.
};

// A group of runs that could have recorded the same things.
struct RunClass {
  RunState state;
  std::string observed;  // Joined by spaces.
  uint64_t runs = 0;
};

struct Group {
  std::vector<std::string> keys;
  int64_t count = 0;  // Occurrences.
  // A connection's bytes include those of its requests, so requests' bytes count only in a group
  // without connections.
  int64_t bytes_out = 0;
  int64_t bytes_in = 0;
};

// What events can be grouped by, besides "label:KEY".
std::vector<std::string_view> GroupFields();
inline constexpr std::string_view kLabelField = "label:";

// How much of a time's text is the `day`, `hour` or `minute`. 0 for any other field.
size_t TimeFieldLength(std::string_view field);

class Source {
 public:
  using EventVisitor = llvm::function_ref<llvm::Error(std::string_view line)>;

  virtual ~Source() = default;

  // Oldest first.
  virtual llvm::Error ForEachRun(const RunFilter& filter,
                                 llvm::function_ref<llvm::Error(const RunEntry&)> visit) = 0;

  // Also adds the chosen runs' problems to `problems`.
  virtual llvm::Expected<std::vector<RunClass>> Classify(const RunFilter& filter) = 0;

  // Run by run, each in the order of its journal.
  virtual llvm::Error ForEachEvent(const Query& query, EventVisitor visit) = 0;

  // By time if that is the first field, else the largest first. No field gives one group.
  virtual llvm::Error ForEachGroup(const Query& query, const std::vector<std::string>& fields,
                                   llvm::function_ref<void(const Group&)> visit) = 0;

  void AddProblem(const std::string& run, const std::string& problem);

  // An error that lists what could not be read, if there was any.
  llvm::Error TakeProblems();
  bool has_problems() const { return !problems_.empty(); }

 private:
  std::vector<std::string> problems_;
};

// Returns the only id that starts with `name`. The caller need pass at most two matches.
llvm::Expected<std::string> OnlyRun(const std::string& name, const std::vector<std::string>& ids);

// The ORDER BY clause for ForEachGroup, where the keys are k0, k1, … and the count is n.
std::string GroupOrder(const std::vector<std::string>& fields);

}  // namespace cordon::audit
