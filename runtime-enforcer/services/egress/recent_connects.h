// Remembers which calls were seen to connect where. A process can connect, write and exit before
// the gateway has accepted its connection, and nobody then holds the socket.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "runtime-enforcer/monitor/process_info.h"

namespace cordon::enforcer {

class RecentConnects {
 public:
  using Clock = std::chrono::steady_clock;

  void Add(const std::string& endpoint, const Caller& caller);
  // One of the call's connections has reached the gateway.
  void Remove(const std::string& endpoint, int64_t call);
  // Whatever the call connected to before `time` has reached the gateway, or never will.
  void Forget(int64_t call, Clock::time_point time);

  // Its call is 0 unless exactly one call has connections to `endpoint` that have not arrived. It
  // has a process only if one process made them all.
  Caller CallerOf(const std::string& endpoint) const;

 private:
  struct Connects {
    Caller caller;
    uint64_t count = 0;
    Clock::time_point latest;
  };

  std::map<std::pair<std::string, int64_t>, Connects> connects_;
  Clock::time_point incomplete_until_;  // Set when one did not fit.
};

}  // namespace cordon::enforcer
