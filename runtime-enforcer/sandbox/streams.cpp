#include "runtime-enforcer/sandbox/streams.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <charconv>

#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/root_fs.h"

namespace cordon::enforcer {
namespace {

StreamSpec DescribeStream(int stream) {
  struct stat status;
  const int flags = ::fcntl(stream, F_GETFL);
  if (flags < 0 || ::fstat(stream, &status) != 0) return {};
  struct stat other;
  for (const char* const device :
       {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}) {
    if (S_ISCHR(status.st_mode) && ::stat(device, &other) == 0 && other.st_rdev == status.st_rdev) {
      return {.device = device, .access = flags & O_ACCMODE};
    }
  }
  // Only a file's owner can change it, and only one with a name matters.
  if (!S_ISREG(status.st_mode) || (flags & O_ACCMODE) != O_RDONLY || status.st_uid != ::geteuid())
    return {};
  llvm::Expected<std::optional<std::string>> name =
      ReadLink("/proc/self/fd/" + std::to_string(stream));
  if (!name) {
    llvm::consumeError(name.takeError());
    return {};
  }
  if (!*name || ::stat((*name)->c_str(), &other) != 0 || other.st_dev != status.st_dev ||
      other.st_ino != status.st_ino) {
    return {};
  }
  return {.file = **name};
}

}  // namespace

llvm::Error CheckStandardStreams() {
  for (int stream = 0; stream < 3; ++stream) {
    struct stat status;
    if (::fstat(stream, &status) != 0) {
      if (::open("/dev/null", O_RDWR) != stream) return SysError("open", "/dev/null");
    } else if (S_ISDIR(status.st_mode)) {
      return MakeError("descriptor " + std::to_string(stream) +
                       " is a folder, which a workload may not inherit");
    }
  }
  return llvm::Error::success();
}

llvm::Error RefuseNetworkStreams() {
  for (int stream = 0; stream < 3; ++stream) {
    int family = 0;
    socklen_t size = sizeof family;
    if (::getsockopt(stream, SOL_SOCKET, SO_DOMAIN, &family, &size) != 0 || family == AF_UNIX)
      continue;
    return MakeError("descriptor " + std::to_string(stream) +
                     " is a network socket, which the workload could connect to any host; put a "
                     "pipe between them, as in `cat | cordon run ... 2>&1 | cat`");
  }
  return llvm::Error::success();
}

std::array<StreamSpec, 3> DescribeStreams() {
  return {DescribeStream(0), DescribeStream(1), DescribeStream(2)};
}

void ReleaseStreams() {
  const UniqueFd null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
    if (::isatty(stream) == 0) ::dup2(null.get(), stream);
  }
}

bool ReopenedStreams::ReopenFiles(const std::array<StreamSpec, 3>& streams, int self) {
  for (int stream = 0; stream < 3; ++stream) {
    if (streams[stream].file.empty()) continue;
    const UniqueFd tree = ReadOnlyTree(streams[stream].file.c_str());
    // Root's file in another user's closed folder, which the sandbox's root cannot enter.
    if (!tree && errno == EACCES) continue;
    if (!tree) return false;
    std::array<char, 16> link = {'f', 'd', '/'};
    std::to_chars(&link[3], &link.back(), tree.get());
    copies_[stream].Reset(::openat(self, link.data(), O_RDONLY | O_CLOEXEC));
    originals_[stream].Reset(::fcntl(stream, F_DUPFD_CLOEXEC, 3));
    if (!copies_[stream] || !originals_[stream] || ::dup2(copies_[stream].get(), stream) < 0)
      return false;
    ::lseek(stream, ::lseek(originals_[stream].get(), 0, SEEK_CUR), SEEK_SET);
  }
  return true;
}

bool ReopenedStreams::ReopenDevices(const std::array<StreamSpec, 3>& streams) {
  for (int stream = 0; stream < 3; ++stream) {
    if (streams[stream].device == nullptr) continue;
    const UniqueFd device(::open(streams[stream].device, streams[stream].access | O_CLOEXEC));
    if (!device || ::dup2(device.get(), stream) < 0) return false;
  }
  return true;
}

void ReopenedStreams::ReturnOffsets() const {
  for (int stream = 0; stream < 3; ++stream) {
    if (copies_[stream])
      ::lseek(originals_[stream].get(), ::lseek(copies_[stream].get(), 0, SEEK_CUR), SEEK_SET);
  }
}

}  // namespace cordon::enforcer
