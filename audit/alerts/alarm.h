// Matches one run's events against one alert of a policy. It only decides when to raise the alert.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/alerts/baseline.h"
#include "audit/journal/event.h"
#include "support/target_glob.h"

namespace cordon::audit {

// An event counts if it is of one of the kinds or is one of the anomalies, and passes each filter
// that is not empty.
struct AlarmSpec {
  std::string name;
  std::string rule;  // Its `file:line`.
  std::set<EventKind> kinds;
  bool on_new_host = false;
  bool on_new_program = false;
  bool on_more_bytes_out = false;
  std::set<EventVerdict> verdicts;
  std::vector<std::string> globs;  // Each must be one that Glob accepts.
  uint64_t rate_count = 0;         // 0 if every matching event raises the alert.
  std::chrono::milliseconds rate_window{};
  bool stop = false;
};

class Alarm {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  // The "more bytes out" anomaly needs kBytesFactor times the most that any earlier run sent, and
  // at least the minimum below.
  static constexpr uint64_t kBytesFactor = 10;
  static constexpr uint64_t kLeastBytes = uint64_t{1} << 20;
  // Between two calls of Flush, the alert is raised once per target, for at most this many targets.
  static constexpr size_t kMaxBurst = 10;

  Alarm(AlarmSpec spec, Baseline baseline);

  // Returns the `alert` event to journal, if `event` raises the alert. An event with a count of 0
  // is one occurrence that has not been journalled yet. Its later line has the detail `foretold`,
  // and is not counted again.
  std::optional<Event> Observe(const Event& event, Moment now);

  // Returns one alert with the count of those that were suppressed, if there were any.
  std::optional<Event> Flush();

  const AlarmSpec& spec() const { return spec_; }

 private:
  struct Cause {
    std::string trigger;
    std::string message;
  };
  struct Occurrences {
    Moment when;
    uint64_t count;
  };

  bool Passes(const Event& event) const;
  bool IsOfKind(const Event& event) const;
  std::optional<Cause> FindAnomaly(const Event& event);
  void CountBytes(const Event& event);
  uint64_t WeightOf(const Event& event, Moment now);
  bool ReachesRate(uint64_t count, Moment now);

  AlarmSpec spec_;
  std::vector<Glob> globs_;
  std::vector<Glob> host_globs_;  // The globs in lower case, for host names.
  Baseline baseline_;             // Updated during the run, so each name is new only once.
  uint64_t bytes_out_ = 0;
  std::map<int64_t, int64_t> open_bytes_;  // Already counted, by connection.
  std::deque<Occurrences> window_;
  uint64_t in_window_ = 0;
  std::map<std::string, Moment> last_seen_;  // By target.
  std::set<std::string> burst_;
  std::optional<Event> held_back_;
};

// The text of an event's detail. Empty if it has none of that name.
std::string DetailText(const Event& event, std::string_view name);

}  // namespace cordon::audit
