// Turns a run's events into a short list of what was refused, in words. It reads only events, so it
// serves every level.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "audit/journal/event.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer {

class DenialList {
 public:
  // Takes events as Service::OnEvent gets them, so each occurrence counts once, however it is
  // folded.
  void Add(const audit::Event& event);

  // Kills come first, and the rest in the order of their first occurrence. Empties the list.
  void MoveTo(RunReport& report);

 private:
  std::vector<Denial> denials_;
  std::map<std::string, size_t> by_text_;
  std::map<std::string, size_t> in_group_;
  uint64_t omitted_ = 0;
};

}  // namespace cordon::enforcer
