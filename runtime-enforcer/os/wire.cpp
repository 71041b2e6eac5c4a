#include "runtime-enforcer/os/wire.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>

#include <climits>

namespace cordon::enforcer {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxDescriptors = 8;
constexpr size_t kReadBytes = 32 << 10;

struct alignas(cmsghdr) Ancillary {
  std::array<char, CMSG_SPACE(kMaxDescriptors * sizeof(int))> bytes{};
};

void AppendLength(std::string& out, size_t length) {
  const auto word = static_cast<uint32_t>(length);
  out.append(reinterpret_cast<const char*>(&word), sizeof word);
}

std::optional<uint32_t> TakeLength(std::string_view& in) {
  uint32_t word = 0;
  if (in.size() < sizeof word) return std::nullopt;
  std::memcpy(&word, in.data(), sizeof word);
  in.remove_prefix(sizeof word);
  return word;
}

bool WaitFor(int fd, short events, Clock::time_point deadline) {
  while (true) {
    const auto left = std::chrono::ceil<Wire::Duration>(deadline - Clock::now()).count();
    if (left <= 0) return false;
    pollfd wait{fd, events};
    const int ready = ::poll(&wait, 1, static_cast<int>(std::min<int64_t>(left, INT_MAX)));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

}  // namespace

std::string FieldReader::Text() {
  ok_ = ok_ && !rest_.empty();
  if (!ok_) return "";
  std::string text = rest_.front();
  rest_ = rest_.subspan(1);
  return text;
}

uint64_t FieldReader::Number(uint64_t most) {
  uint64_t number = 0;
  const std::string text = Text();
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || number > most) ok_ = false;
  return ok_ ? number : 0;
}

std::vector<std::string> FieldReader::List() {
  std::vector<std::string> list(Number(rest_.size()));
  for (std::string& item : list) item = Text();
  return list;
}

void AppendList(Fields& fields, const std::vector<std::string>& list) {
  fields.push_back(std::to_string(list.size()));
  fields.insert(fields.end(), list.begin(), list.end());
}

void Wire::Queue(const Fields& message) {
  size_t length = 0;
  for (const std::string& field : message) length += sizeof(uint32_t) + field.size();
  AppendLength(out_, length);
  for (const std::string& field : message) {
    AppendLength(out_, field.size());
    out_ += field;
  }
}

bool Wire::Flush(Duration limit) {
  const Clock::time_point deadline = Clock::now() + limit;
  while (!out_.empty()) {
    const ssize_t sent = SendWithDescriptors(fd(), out_, {});
    if (sent >= 0) {
      out_.erase(0, sent);
    } else if (errno != EAGAIN) {
      return false;
    } else if (!WaitFor(fd(), POLLOUT, deadline)) {
      break;
    }
  }
  return true;
}

bool Wire::SendWith(const Fields& message, std::span<const int> descriptors) {
  Queue(message);
  const ssize_t sent = SendWithDescriptors(fd(), out_, descriptors);
  if (sent > 0) out_.erase(0, sent);
  return sent > 0;
}

bool Wire::Fill() {
  std::array<char, kReadBytes> buffer;
  iovec part{buffer.data(), buffer.size()};
  Ancillary ancillary;
  msghdr header{nullptr, 0, &part, 1, ancillary.bytes.data(), ancillary.bytes.size()};
  const ssize_t size = ::recvmsg(fd(), &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size <= 0) {
    broken_ = broken_ || size == 0 || errno != EAGAIN;
    return !broken_;
  }
  const cmsghdr* const rights = CMSG_FIRSTHDR(&header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    descriptors_.clear();
    for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(rights) + at, sizeof descriptor);
      descriptors_.emplace_back(descriptor);
    }
  }
  in_.erase(0, std::exchange(taken_, 0));
  in_.append(buffer.data(), size);
  return !broken_;
}

std::optional<Fields> Wire::Next() {
  std::string_view rest = std::string_view(in_).substr(taken_);
  const std::optional<uint32_t> length = TakeLength(rest);
  if (length && *length > max_message_bytes_) broken_ = true;
  if (!length || *length > max_message_bytes_ || rest.size() < *length) return std::nullopt;
  Fields message;
  for (rest = rest.substr(0, *length); !rest.empty();) {
    const std::optional<uint32_t> size = TakeLength(rest);
    if (!size || *size > rest.size()) {
      broken_ = true;
      return std::nullopt;
    }
    message.emplace_back(rest.substr(0, *size));
    rest.remove_prefix(*size);
  }
  taken_ += sizeof(uint32_t) + *length;
  return message;
}

std::optional<Fields> Wire::Await(Duration limit) {
  const Clock::time_point deadline = Clock::now() + limit;
  while (true) {
    if (std::optional<Fields> message = Next()) return message;
    if (broken_ || !WaitFor(fd(), POLLIN, deadline) || !Fill()) return std::nullopt;
  }
}

}  // namespace cordon::enforcer
