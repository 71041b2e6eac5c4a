// What a run tried, as its journal has it. The workload chose the paths and names, so they are
// untrusted.
#pragma once

#include <compare>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/store/run_facts.h"
#include "support/error.h"

namespace cordon::learn {

struct Try {
  std::string kind;
  std::string target;
  std::string verdict;  // Empty for routine probing.
  std::string reason;
  std::string rule;
  std::string program;
  std::string fix;
  std::string access;
  std::string host_path;
  std::string method;
  std::string path;
  std::string advice;     // Where there is no fix.
  std::string operation;  // The tool, or what git was asked to do.

  bool operator<(const Try& other) const;
};

struct Tries {
  std::string run;
  std::string policy_name;
  std::string policy_digest;
  std::vector<std::string> observed;
  std::vector<audit::MountFacts> mounts;

  std::set<Try> refused;
  std::set<Try> probed;     // Files that programs probe for and usually do not need.
  std::set<Try> connected;  // Allowed connections.
  std::set<std::string> programs;
  bool failed = false;         // The run ended with a status other than 0.
  bool wrote_overlay = false;  // The run wrote, or may have written, under `watched`.
  bool is_cut = false;         // There were more distinct tries than are kept.
};

llvm::Expected<Tries> ReadTries(const std::string& journal, const std::string& watched = "");

// The advice for a push that was refused before it named a ref leaves the branch to the reader.
inline bool LacksBranch(const std::string& rule) {
  return rule.find("\"refs/heads/BRANCH\"") != std::string::npos;
}

}  // namespace cordon::learn
