#include "runtime-enforcer/protocols/microvm/fuse_relay.h"

#include <linux/fuse.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "runtime-enforcer/protocols/microvm/protocol.h"

namespace cordon::enforcer::vm {

bool ReadFuseMessages(int fd, const std::function<bool(std::string_view)>& take) {
  // Left uninitialised, so that a guest does not touch pages that it never needs.
  const auto buffer = std::make_unique_for_overwrite<std::array<char, kMaxFileMessageBytes>>();
  size_t held = 0;
  while (true) {
    const ssize_t count = ::read(fd, buffer->data() + held, buffer->size() - held);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return true;
    std::string_view rest(buffer->data(), held + count);
    for (uint32_t size = 0; rest.size() >= sizeof size; rest.remove_prefix(size)) {
      std::memcpy(&size, rest.data(), sizeof size);
      if (size < sizeof(fuse_out_header) || size > buffer->size()) return false;
      if (size > rest.size()) break;
      if (!take(rest.substr(0, size))) return false;
    }
    held = rest.size();
    if (rest.data() != buffer->data()) std::memmove(buffer->data(), rest.data(), held);
  }
}

}  // namespace cordon::enforcer::vm
