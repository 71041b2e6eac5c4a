// Journals the hits of one limit, folding a flood of them into few lines that lose no count.
#pragma once

#include <cstdint>
#include <string>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

class HitLog {
 public:
  HitLog(std::string statement, audit::EventVerdict verdict, const Setting<uint64_t>& limit,
         audit::Basis basis = audit::Basis::kEnforced);

  // `thread` is the host id of the thread that hit the limit, if that is known.
  llvm::Error Add(LiveRun& run, uint64_t count, pid_t thread = 0);
  llvm::Error Flush(LiveRun& run, pid_t thread = 0);

  uint64_t total() const { return total_; }
  // "the memory limit of 64MiB (p.cordon:3)"
  std::string Limit() const;
  // A line for standard error if there were hits: the limit, then `deed`, then how many of `noun`.
  std::string Summary(const std::string& deed, const std::string& noun,
                      const std::string& nouns) const;

 private:
  std::string statement_;
  audit::EventVerdict verdict_;
  Setting<uint64_t> limit_;
  audit::Basis basis_;
  uint64_t total_ = 0;
  uint64_t journalled_ = 0;
  uint64_t lines_ = 0;
};

}  // namespace cordon::enforcer
