// Journals the hits of one limit, folding a flood of them into few lines that lose no count.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime-enforcer/monitor/process_info.h"
#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

class HitLog {
 public:
  HitLog(std::string statement, audit::EventVerdict verdict, const Setting<uint64_t>& limit,
         audit::Basis basis = audit::Basis::kEnforced);

  // `who` has what is known of the process that hit the limit.
  llvm::Error Add(LiveRun& run, uint64_t count, const Caller& who = {});
  llvm::Error Flush(LiveRun& run);

  uint64_t total() const { return total_; }
  // "the memory limit of 64MiB (p.cordon:3)"
  std::string Limit() const;
  // A line for standard error if there were hits: the limit, then `deed`, then how many of `noun`.
  std::string Summary(const std::string& deed, const std::string& noun,
                      const std::string& nouns) const;

 private:
  struct Tally {
    uint64_t total = 0;
    uint64_t journalled = 0;
    uint64_t lines = 0;
  };

  llvm::Error Write(LiveRun& run, Tally& tally, const Caller& who);

  std::string statement_;
  audit::EventVerdict verdict_;
  Setting<uint64_t> limit_;
  audit::Basis basis_;
  uint64_t total_ = 0;
  std::map<int64_t, Tally> by_call_;
};

}  // namespace cordon::enforcer
