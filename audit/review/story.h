// Summarises one run for a person: its processes, what happened when, what was refused by which
// rule, and what went to which host. Memory use is bounded, and omitted entries are counted.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "audit/journal/json_reader.h"

namespace cordon::audit {

// A program that was executed, or that a process tried to execute.
struct Execution {
  std::string time;
  int64_t pid = 0;
  std::string program;
  std::vector<std::string> argv;
  std::string verdict;
  int64_t call = 0;              // In a detached sandbox.
  int64_t refusals = 0;          // How many of its actions were refused.
  std::vector<size_t> children;  // Indexes in Story::executions.
};

// A sequence of similar events, represented by the first.
struct Moment {
  std::string time;
  std::string kind;
  std::string verdict;
  std::string target;
  std::string detail;
  int64_t count = 0;
};

struct Refusal {
  int64_t count = 0;
  std::string fix;
};

struct RuleRefusals {
  int64_t count = 0;
  // By kind, verdict and target. Those past the limit are only in `count`.
  std::map<std::tuple<std::string, std::string, std::string>, Refusal> targets;
};

// The largest first.
std::vector<const decltype(RuleRefusals::targets)::value_type*> RankedTargets(
    const RuleRefusals& rule);

struct HostTraffic {
  int64_t connections = 0;
  int64_t requests = 0;
  int64_t refused = 0;
  int64_t bytes_out = 0;
  int64_t bytes_in = 0;
  std::set<std::string> secrets;
};

class Story {
 public:
  // `moments` is how long the timeline may be. It keeps the first half and the last.
  explicit Story(size_t moments) : max_moments_(moments) {}

  void Add(const JsonObject& event);

  // Calls `visit(execution, depth)`, parents first.
  template <typename Visitor>
  void WalkTree(Visitor visit) const {
    std::vector<std::pair<size_t, size_t>> stack;
    const auto push = [&stack](const std::vector<size_t>& indexes, size_t depth) {
      for (auto i = indexes.rbegin(); i != indexes.rend(); ++i) stack.emplace_back(*i, depth);
    };
    for (push(roots_, 0); !stack.empty();) {
      const auto [index, depth] = stack.back();
      stack.pop_back();
      visit(executions[index], depth);
      push(executions[index].children, depth + 1);
    }
  }

  // The largest first.
  std::vector<const std::pair<const std::string, RuleRefusals>*> RankedRules() const;
  std::vector<const std::pair<const std::string, HostTraffic>*> RankedHosts() const;

  std::vector<Execution> executions;
  int64_t executions_left_out = 0;
  std::deque<Moment> timeline;
  int64_t moments_left_out = 0;  // The omitted moments belong in the middle of the timeline.
  std::map<std::string, RuleRefusals> rules;
  std::map<std::string, HostTraffic> hosts;  // Hosts past the limit are added up under "".

 private:
  struct Process {
    size_t execution;
    int64_t parent;
  };

  // What is in `hosts` for a connection that has not ended.
  struct Lasting {
    std::string host;
    int64_t bytes_out;
  };

  void AddExecution(const JsonObject& event);
  void AddMoment(const JsonObject& event);
  void AddRefusal(const JsonObject& event);
  void AddTraffic(const JsonObject& event, bool refused);
  void Withdraw(int64_t connection);

  size_t max_moments_;
  size_t refused_targets_ = 0;
  std::vector<size_t> roots_;
  std::map<int64_t, Process> processes_;  // By pid: what each executed last.
  std::map<int64_t, Lasting> lasting_;    // By connection.
};

inline bool IsRefusal(const JsonObject& event) {
  return event.Text("verdict") == "deny" || event.Text("verdict") == "kill";
}

// False for what a run does all the time: allowed reads, lookups and syscalls, routine probes, and
// samples of usage.
bool IsNotable(const JsonObject& event);

}  // namespace cordon::audit
