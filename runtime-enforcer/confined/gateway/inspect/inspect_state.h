// What the gateway remembers from one request of git or MCP to the next.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace cordon::enforcer {

// A set that forgets everything rather than grow without bound. To forget only makes the gateway
// ask again, or refuse.
class Remembered {
 public:
  void Add(std::string key) {
    constexpr size_t kMaxBytes = 8 << 20;
    if (bytes_ > kMaxBytes) *this = {};
    bytes_ += key.size();
    keys_.insert(std::move(key));
  }
  bool Has(const std::string& key) const { return keys_.contains(key); }

 private:
  std::set<std::string> keys_;
  size_t bytes_ = 0;
};

struct InspectState {
  size_t held_bytes = 0;  // Of all the requests and replies that are being read.
  Remembered approved;    // What an approver's answer covers beyond its own request.
  Remembered sessions;    // The MCP sessions that servers have started.
  // The open streams of MCP's older transport. Each function sends a message to that client.
  std::map<std::string, std::function<void(std::string_view)>> event_streams;
};

}  // namespace cordon::enforcer
