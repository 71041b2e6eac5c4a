#include "runtime-enforcer/monitor/observe/tracee.h"

#include <fcntl.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include <climits>

namespace cordon::enforcer {

void HostTracee::Choose(pid_t thread) {
  if (std::exchange(thread_, thread) != thread) folder_.Reset();
}

bool HostTracee::Read(uint64_t address, std::span<char> bytes) const {
  const iovec local{bytes.data(), bytes.size()};
  const iovec remote{reinterpret_cast<void*>(address), bytes.size()};
  errno = EFAULT;  // What a short read means.
  return ::process_vm_readv(thread_, &local, 1, &remote, 1, 0) == std::ssize(bytes);
}

std::optional<std::string> HostTracee::ReadPath(uint64_t address) const {
  constexpr size_t kPage = 4096;
  constexpr size_t kUsualLength = 256;
  std::array<char, PATH_MAX> text;
  for (size_t done = 0; done < text.size();) {
    // The page after the path's end may be absent.
    const size_t count = std::min(
        {kPage - (address + done) % kPage, text.size() - done, done == 0 ? kUsualLength : kPage});
    if (!Read(address + done, std::span(text).subspan(done, count))) return std::nullopt;
    if (std::memchr(text.data() + done, '\0', count) != nullptr) return text.data();
    done += count;
  }
  errno = ENAMETOOLONG;
  return std::nullopt;
}

std::optional<std::string> HostTracee::PathOf(int descriptor) {
  const std::string name = descriptor == AT_FDCWD ? "cwd" : "fd/" + std::to_string(descriptor);
  std::array<char, PATH_MAX> text;
  ssize_t length = folder_ ? ::readlinkat(folder_.get(), name.c_str(), text.data(), PATH_MAX) : -1;
  if (length < 0) {  // The folder may be that of an earlier thread with the same id.
    const std::string path = "/proc/" + std::to_string(thread_);
    folder_.Reset(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    length = ::readlinkat(folder_.get(), name.c_str(), text.data(), PATH_MAX);
  }
  if (length < 0) return std::nullopt;
  errno = ENOTDIR;
  if (text[0] != '/') return std::nullopt;
  return std::string(text.data(), length);
}

}  // namespace cordon::enforcer
