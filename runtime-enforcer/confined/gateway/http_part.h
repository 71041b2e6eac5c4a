// One part of a request or a reply on its way through the gateway, and a queue where parts can
// wait.
#pragma once

#include <functional>
#include <list>
#include <string>
#include <string_view>

#include "runtime-enforcer/confined/gateway/http_message.h"

namespace cordon::enforcer {

struct HttpPart {
  enum class Kind { kInterim, kHead, kBody, kEnd, kUpgraded };

  Kind kind;
  HttpHead head;           // For kEnd, its fields are the trailers.
  std::string_view bytes;  // For kBody and kUpgraded.

  static HttpPart Head(HttpHead head) {
    const bool interim = head.status / 100 == 1 && head.status != 101;
    return {interim ? Kind::kInterim : Kind::kHead, std::move(head)};
  }
  static HttpPart Body(std::string_view bytes) { return {Kind::kBody, {}, bytes}; }
  static HttpPart End(HttpFields trailers) { return {Kind::kEnd, {.fields = std::move(trailers)}}; }
  static HttpPart Upgraded(std::string_view bytes) { return {Kind::kUpgraded, {}, bytes}; }
};

// Hands parts to a sink in order. It copies a part only if that part has to wait.
class PartQueue {
 public:
  explicit PartQueue(std::function<void(HttpPart)> sink) : sink_(std::move(sink)) {}

  void Offer(HttpPart part) {
    if (open()) return sink_(std::move(part));
    // Or a body in tiny pieces would take far more memory than its size.
    if (!part.bytes.empty() && !waiting_.empty() && waiting_.back().second.kind == part.kind) {
      waiting_.back().first += part.bytes;
      return;
    }
    waiting_.emplace_back(std::string(part.bytes), std::move(part));
  }

  // Hands over what has waited, until the sink pauses the queue again.
  void Drain() {
    while (!paused && !waiting_.empty()) {
      auto [bytes, part] = std::move(waiting_.front());
      waiting_.pop_front();
      part.bytes = bytes;
      sink_(std::move(part));
    }
  }

  bool open() const { return !paused && waiting_.empty(); }
  bool empty() const { return waiting_.empty(); }

  bool paused = false;

 private:
  std::function<void(HttpPart)> sink_;
  std::list<std::pair<std::string, HttpPart>> waiting_;
};

}  // namespace cordon::enforcer
