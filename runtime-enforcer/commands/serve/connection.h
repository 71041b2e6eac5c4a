// One client's bytes, in both directions. It never waits for the client. While the client leaves
// too much unread, no further request of its is read.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <set>
#include <string>

#include "audit/journal/json_writer.h"
#include "runtime-enforcer/commands/serve/request_reader.h"
#include "runtime-enforcer/os/event_loop.h"

namespace cordon::enforcer::serve {

// The members of a JSON object.
class Members {
 public:
  Members() = default;
  // Starts with the members of `object`.
  explicit Members(const std::string& object) : text_(object.substr(1, object.size() - 2)) {}

  audit::JsonWriter json() { return audit::JsonWriter(text_); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

class Connection;

// The duty to answer one request. Exactly one of its copies must succeed or fail.
class Reply {
 public:
  Reply(Connection& connection, uint64_t id) : connection_(&connection), id_(id) {}

  uint64_t id() const { return id_; }

  void Event(const char* name, Members members, std::string payload = {}) const;
  void Succeed(const Members& result = {}, std::string payload = {}) const;
  void Fail(const Failure& failure) const;
  void Fail(llvm::Error error) const { Fail(Failure::Of(std::move(error))); }

 private:
  Connection* connection_;
  uint64_t id_;
};

class Connection {
 public:
  struct Listener {
    std::function<void(Request::Body& body, Reply reply)> request;
    std::function<void(uint64_t id)> answered;
    std::function<void()> closed;  // Called once. No request follows it.
  };

  // The descriptors must differ, and `output` must not block.
  Connection(EventLoop& loop, UniqueFd input, UniqueFd output, Listener listener);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void Send(Members message, std::string payload = {});
  void Answer(uint64_t id, const Members& message, std::string payload);

  // Stops reading. Replies are still sent while the client takes them.
  void Close();

  bool is_closed() const { return is_closed_; }
  size_t unanswered() const { return unanswered_.size(); }
  size_t unsent_bytes() const { return unsent_bytes_; }
  bool is_congested() const;

 private:
  void OnInput();
  void OnOutput();
  llvm::Error Accept(Request& request);
  void Queue(std::string bytes);
  bool Flush();  // False if a write failed.
  void Watch();

  EventLoop& loop_;
  UniqueFd input_;
  UniqueFd output_;
  Listener listener_;
  RequestReader reader_;
  std::set<uint64_t> unanswered_;
  std::deque<std::string> unsent_;
  size_t sent_of_first_ = 0;
  size_t unsent_bytes_ = 0;
  bool is_closed_ = false;
  bool is_heard_ = true;   // False once the client can take no more bytes.
  int input_events_ = -1;  // As for poll, or -1 while the descriptor is not watched.
  int output_events_ = -1;
};

}  // namespace cordon::enforcer::serve
