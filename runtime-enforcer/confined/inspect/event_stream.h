// Splits a stream of server-sent events as it arrives, so that an event's data can be replaced and
// other events can go between two of them. Lines come out ending in a line feed.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace cordon::enforcer {

class EventStream {
 public:
  // Returns the data that the event is to have.
  using Edit = std::function<std::string(std::string_view type, const std::string& data)>;

  explicit EventStream(Edit edit) : edit_(std::move(edit)) {}

  // Returns the events that these bytes complete.
  std::string Feed(std::string_view bytes);
  // Returns an event that the server has left unfinished, and leaves it so.
  std::string Finish();

  size_t held() const { return event_.size() + line_.size(); }

  static std::string Message(std::string_view data);

 private:
  void EndLine(std::string& out);
  std::string Edited();

  Edit edit_;
  std::string event_;  // Its whole lines.
  std::string line_;
  bool after_return_ = false;
  bool begun_ = false;
};

}  // namespace cordon::enforcer
