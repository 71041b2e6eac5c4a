// Builds netlink requests and sends them as one batch. libnftables would cost 2.8 ms for what this
// does in 0.2, and libmnl is packaged only as a shared library.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace cordon::enforcer {

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class NetlinkBatch {
 public:
  // Starts a message. `header` is its family's fixed part.
  void Begin(uint16_t type, uint16_t flags, std::string_view header);

  void Put(uint16_t type, std::string_view bytes);
  void PutText(uint16_t type, const std::string& text) {
    Put(type, {text.c_str(), text.size() + 1});
  }
  void PutBigEndian(uint16_t type, uint32_t value);
  void Nest(uint16_t type, const std::function<void()>& fill);

  // The kernel acts before send returns, and replies only to failures. Returns the first errno, or
  // 0.
  int Send(int socket);

  const std::string& bytes() const { return bytes_; }

 private:
  void Append(std::string_view bytes);

  std::string bytes_;
  size_t message_ = 0;  // Where the last message starts.
};

}  // namespace cordon::enforcer
