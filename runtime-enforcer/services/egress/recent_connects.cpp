#include "runtime-enforcer/services/egress/recent_connects.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxConnects = 4096;
// Far longer than the gateway takes to accept a connection and ask about it.
constexpr std::chrono::seconds kMemory{10};

}  // namespace

void RecentConnects::Add(const std::string& endpoint, const Caller& caller) {
  const Clock::time_point now = Clock::now();
  if (connects_.size() >= kMaxConnects) {
    std::erase_if(connects_,
                  [&](const auto& entry) { return entry.second.latest + kMemory < now; });
    if (connects_.size() >= kMaxConnects / 2) {
      connects_.clear();
      incomplete_until_ = now + kMemory;
    }
  }
  Connects& connects = connects_[{endpoint, caller.call}];
  const bool is_one_process = connects.count++ == 0 || connects.caller.pid == caller.pid;
  connects.caller = is_one_process ? caller : Caller{.call = caller.call};
  connects.latest = now;
}

void RecentConnects::Remove(const std::string& endpoint, int64_t call) {
  const auto found = connects_.find({endpoint, call});
  if (found != connects_.end() && --found->second.count == 0) connects_.erase(found);
}

void RecentConnects::Forget(int64_t call, Clock::time_point time) {
  std::erase_if(connects_, [&](const auto& entry) {
    return entry.first.second == call && entry.second.latest < time;
  });
}

Caller RecentConnects::CallerOf(const std::string& endpoint) const {
  const Clock::time_point now = Clock::now();
  if (now < incomplete_until_) return {};
  const Caller* only = nullptr;
  for (auto at = connects_.lower_bound({endpoint, INT64_MIN});
       at != connects_.end() && at->first.first == endpoint; ++at) {
    if (at->second.latest + kMemory < now) continue;
    if (std::exchange(only, &at->second.caller) != nullptr) return {};
  }
  return only == nullptr ? Caller() : *only;
}

}  // namespace cordon::enforcer
