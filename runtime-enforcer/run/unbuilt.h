// Refuses a run for each rule that the language has and that nothing enforces.
#pragma once

#include "runtime-enforcer/monitor/refusals.h"

namespace cordon::enforcer {

inline void RefuseUnbuilt(const Policy& policy, Refusals& refusals) {
  [[maybe_unused]] const auto refuse = [&](const Origin& origin, const std::string& what) {
    refusals.Add(origin, "`cordon run` cannot enforce " + what);
  };
  for (const HostRule& rule : policy.network.hosts) {
    if (rule.upload || rule.rate) refuse(rule.origin, "`upload` or `rate`");
  }
}

}  // namespace cordon::enforcer
