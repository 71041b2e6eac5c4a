// Messages over a Unix stream socket: between the monitor and the gateway, and between the monitor
// and an operator's command. A message is a list of byte strings, each after its 32-bit length.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime-enforcer/os/channel.h"

namespace cordon::enforcer {

using Fields = std::vector<std::string>;

// Takes a message apart in order. A field that is missing or out of range spoils the reader.
class FieldReader {
 public:
  explicit FieldReader(std::span<const std::string> fields) : rest_(fields) {}

  std::string Text();
  uint64_t Number(uint64_t most = INT64_MAX);
  std::vector<std::string> List();  // As AppendList wrote it.

  bool ok() const { return ok_; }
  bool done() const { return ok_ && rest_.empty(); }

 private:
  std::span<const std::string> rest_;
  bool ok_ = true;
};

void AppendList(Fields& fields, const std::vector<std::string>& list);

// Only the calls that take a time limit wait.
class Wire {
 public:
  using Duration = std::chrono::milliseconds;

  Wire(UniqueFd socket, size_t max_message_bytes)
      : socket_(std::move(socket)), max_message_bytes_(max_message_bytes) {}

  int fd() const { return socket_.get(); }

  void Queue(const Fields& message);
  size_t queued() const { return out_.size(); }
  // Sends what fits within the time. False if the peer has gone.
  bool Flush(Duration limit = {});
  // Queues, and sends at once with the descriptors. Nothing may be queued before it.
  bool SendWith(const Fields& message, std::span<const int> descriptors);

  // Reads once. False if the peer has gone or has sent something that is no message.
  bool Fill();
  // The next whole message that has been read.
  std::optional<Fields> Next();
  std::optional<Fields> Await(Duration limit);

  std::vector<UniqueFd> TakeDescriptors() { return std::exchange(descriptors_, {}); }
  bool broken() const { return broken_; }

 private:
  UniqueFd socket_;
  size_t max_message_bytes_;
  std::string in_;
  size_t taken_ = 0;  // Of `in_`.
  std::string out_;
  std::vector<UniqueFd> descriptors_;
  bool broken_ = false;
};

}  // namespace cordon::enforcer
