#include "runtime-enforcer/protocols/control_socket.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "audit/store/layout.h"
#include "support/files.h"

namespace cordon::enforcer {

std::optional<ucred> TrustedPeerOf(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      (peer.uid != ::geteuid() && peer.uid != 0)) {
    return std::nullopt;
  }
  return peer;
}

llvm::Error ControlListener::Open(const std::string& folder, const std::string& run) {
  constexpr int kBacklog = 128;
  const auto open = [&] { return ::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC); };
  folder_.Reset(open());
  if (!folder_) {
    CORDON_TRY(MakeDirectories(folder, audit::kFolderMode));
    folder_.Reset(open());
  }
  if (!folder_) return SysError("open", folder);
  run_ = run;
  socket_.Reset(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_un address = ControlAddress(folder_.get(), run);
  if (!socket_ || ::bind(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(fd(), kBacklog) != 0) {
    return SysError("create a socket in", folder);
  }
  return llvm::Error::success();
}

ControlListener::Peer ControlListener::Accept() const {
  UniqueFd socket(::accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
  const std::optional<ucred> peer = TrustedPeerOf(socket.get());
  if (!peer) return {};
  return {std::move(socket), peer->uid};
}

bool ControlListener::IsProof(const std::vector<UniqueFd>& descriptors) const {
  struct stat ours;
  struct stat theirs;
  return descriptors.size() == 1 && (::fcntl(descriptors[0].get(), F_GETFL) & O_PATH) == 0 &&
         ::fstat(folder_.get(), &ours) == 0 && ::fstat(descriptors[0].get(), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

void ControlListener::Unlink() const {
  if (socket_) ::unlinkat(folder_.get(), run_.c_str(), 0);
}

}  // namespace cordon::enforcer
