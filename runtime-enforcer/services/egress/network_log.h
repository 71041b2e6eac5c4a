// Journals the gateway's reports, and sums up the refused ones.
//
// A flood is folded at the narrowest scope whose allowance it exceeds: one target, one site, or
// everything that a program does. A folded line is written once a second, with a count and summed
// bytes.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "audit/journal/event.h"
#include "runtime-enforcer/protocols/gateway_report.h"
#include "support/error.h"

namespace cordon::enforcer {

class NetworkLog {
 public:
  using Sink = std::function<llvm::Error(const audit::Event&)>;

  // `used` completes the summary's "refused 2 uses of".
  explicit NetworkLog(Sink sink, std::string used = "the network")
      : sink_(std::move(sink)), used_(std::move(used)) {}

  llvm::Error Record(const Report& report);

  // Journals the reports that have only been counted so far. Call it once a second, and at the end.
  llvm::Error Flush();

  // Lines for standard error. Empty if nothing was refused, and no secret went astray.
  std::string Summary() const;

 private:
  struct Tally {
    Report report;
    uint64_t count = 0;
  };

  llvm::Error Write(const Report& report, uint64_t count);
  void Remember(const Report& report);
  std::string RefusalSummary() const;
  uint64_t Count(const std::string& key);

  Sink sink_;
  std::string used_;
  std::unordered_map<size_t, uint64_t> counts_;  // Indexed by the hash of a key, to save memory.
  std::map<std::string, Tally> folded_;
  unsigned spare_lines_ = 0;
  std::map<std::string, Tally> refusals_;
  uint64_t refused_ = 0;
  std::set<std::string> warnings_;  // About secrets.
};

// The event for a grant that has lapsed. `path` is the file that was read, if it is known.
audit::Event LapseEvent(const std::string& rule, const std::string& path, const Owner& reader);

}  // namespace cordon::enforcer
