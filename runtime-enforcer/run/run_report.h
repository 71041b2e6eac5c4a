// The result of a run or of one call, for a program or a model. docs/guides/agents.md describes its
// JSON.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "audit/store/run_facts.h"

namespace cordon::enforcer {

inline constexpr int64_t kRunReportVersion = 1;

// Similar refusals, counted together. The workload controls `target` and `program`, so they may
// hold any bytes.
struct Denial {
  std::string kind;
  std::string verdict;
  std::string target;
  std::string program;
  std::string rule;
  std::string text;  // One sentence, safe to print.
  std::string fix;   // For whoever owns the policy. Safe to print; empty if none is known.
  uint64_t count = 0;
};

struct RunReport {
  // A report for something that Cordon could not start or finish.
  static RunReport Failed(std::string message);

  std::string Json() const;           // One line, without its newline.
  std::string DenialMembers() const;  // The two members of that JSON that are about denials.
  std::string DenialLines() const;    // For a person or a model. Empty if nothing was refused.

  std::string run;  // Empty if nothing was started.
  uint64_t call = 0;
  bool sandbox_ended = false;  // For a call: the sandbox takes no further calls.
  audit::Outcome outcome;
  std::string isolation;
  std::vector<std::string> observed;
  std::vector<std::string> accepted_missing;
  std::vector<Denial> denials;
  uint64_t denials_omitted = 0;  // Occurrences that the list had no room for.
  int32_t start_error = 0;       // For a call whose command could not start: the errno.
};

}  // namespace cordon::enforcer
