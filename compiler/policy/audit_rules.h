// The `audit` section.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/origin.h"

namespace cordon {

// Which uses of files are observed, from the fewest to the most.
enum class FileAudit { kOff, kWrites, kDenied, kAll };

// What a run does that earlier runs of its policy did not.
enum class Anomaly { kNewHost, kNewProgram, kMoreBytesOut };

// As a policy spells them.
std::string_view FileAuditName(FileAudit depth);
std::string_view AnomalyName(Anomaly anomaly);

struct AlertRate {
  uint64_t count = 1;
  std::chrono::milliseconds window{};

  bool operator==(const AlertRate&) const = default;
};

// It has at least one kind or anomaly. Each other empty list restricts nothing.
struct AlertRule {
  std::string name;
  std::vector<std::string> kinds;  // Event kinds as the journal spells them, or "any".
  std::vector<Anomaly> anomalies;
  std::vector<std::string> verdicts;  // "allow", "deny" or "kill".
  // Globs for the event's target, in which a backslash makes the next character literal.
  std::vector<std::string> matching;
  std::optional<AlertRate> rate;
  std::vector<std::string> sinks;  // Names, which the operator binds.
  bool stop = false;
  Origin origin;
};

struct AuditRules {
  Setting<FileAudit> files{FileAudit::kDenied};
  std::vector<AlertRule> alerts;  // Two policies of a lineage may each have one of the same name.
  std::vector<Setting<std::string>> checkpoint_sinks;  // Each name once.
};

}  // namespace cordon
