// Replays past actions against another policy, using the reference evaluator. It knows only what
// was journalled, and cannot tell what a workload would have done after a different verdict.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/journal/json_reader.h"
#include "audit/review/network_replay.h"
#include "compiler/policy/file_evaluate.h"
#include "compiler/policy/policy.h"

namespace cordon::audit {

struct Difference {
  auto operator<=>(const Difference&) const = default;

  std::string now;  // "allow", "ask", "deny" or "kill", at times with more words after it.
  std::string was;
  std::string kind;
  std::string target;
  std::string detail;  // The access, or the method and the path.
  std::string rule;    // The rule in the new policy.
};

struct DifferenceTally {
  int64_t count = 0;
  int64_t runs = 0;
  std::string last_run;
};

class Replay {
 public:
  // `policy` must outlive it.
  explicit Replay(const Policy& policy) : policy_(policy) {}

  // `start` is the run's facts. Its events follow.
  void BeginRun(const std::string& id, const JsonObject& start);
  void Add(const JsonObject& event);
  // For an unfinished run, compares the connections and requests that were still open.
  void AddUnended();

  // What it compared, and what it cannot know, one line each.
  std::vector<std::string> Notes() const;

  const std::map<Difference, DifferenceTally>& differences() const { return differences_; }

 private:
  enum class Doubt {
    kFolded,
    kUnseenPath,
    kUnseenRequests,
    kNotByPolicy,
    kPython,
    kUnreadable,
    kUnseenOperation,
    kUnsentBytes,
    kUnseenReads,
    kAtLapse
  };

  void Compare(const JsonObject& event, int64_t count);

  // These fill in `now` and `rule`, and leave `now` empty if there is nothing to compare.
  void DecideSyscall(const JsonObject& event, Difference& action);
  void DecideFile(const JsonObject& event, Difference& action);
  void DecideNetwork(const JsonObject& event, Difference& action);
  void DecideHttp(const JsonObject& event, const Endpoint& endpoint, Difference& action);
  void DecideTool(const JsonObject& event, Difference& action);

  void Settle(const JsonObject& event, const NetworkDecision& decision, Difference& action);
  // Makes `action` a denial if a budget would not have paid for it.
  void Charge(const JsonObject& event, const Endpoint& endpoint, Difference& action);

  void Doubtful(Doubt doubt, int64_t count);

  const Policy& policy_;
  std::map<Difference, DifferenceTally> differences_;
  std::map<Doubt, int64_t> doubts_;
  int64_t compared_ = 0;
  int64_t different_ = 0;
  int64_t unlisted_ = 0;
  int64_t runs_without_places_ = 0;

  // These describe the run that is being read.
  std::string run_;
  std::optional<Arch> arch_;
  Isolation level_ = Isolation::kLanguage;  // The run's, or the new policy's if that is higher.
  Policy held_;                             // The new policy, as that level enforces it.
  Places places_;
  std::optional<FileView> files_;
  std::optional<NetworkReplay> network_;
  bool has_all_reads_ = false;
  std::set<std::string> asked_;         // What a person was asked about.
  std::set<std::string> seen_by_http_;  // Endpoints whose requests were journalled.
  // The latest line of each that is still open, by connection and kind.
  std::map<std::pair<int64_t, std::string>, std::string> unended_;
};

}  // namespace cordon::audit
