#include "runtime-enforcer/os/callers_stream.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace cordon::enforcer {

llvm::Error WriteToCaller(int fd, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno == EAGAIN) {
      // The flag is shared with the caller, so it is not ours to clear.
      pollfd room{fd, POLLOUT};
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return SysError("write", name);
    }
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
