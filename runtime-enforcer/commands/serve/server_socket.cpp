#include "runtime-enforcer/commands/serve/server_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "runtime-enforcer/protocols/control_socket.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer::serve {
namespace {

UniqueFd NewSocket() {
  return UniqueFd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

}  // namespace

llvm::Error ServerSocket::Open(const std::string& path) {
  sockaddr_un address{AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    return MakeError("a socket's path may have at most " +
                     std::to_string(sizeof address.sun_path - 1) + " bytes, unlike " +
                     Quoted(path));
  }
  path.copy(address.sun_path, path.size());
  const auto* const name = reinterpret_cast<const sockaddr*>(&address);
  if (struct stat status; ::lstat(path.c_str(), &status) == 0) {
    if (!S_ISSOCK(status.st_mode)) return MakeError(Quoted(path) + " exists, and is not a socket");
    const UniqueFd probe = NewSocket();
    if (::connect(probe.get(), name, sizeof address) == 0 || errno != ECONNREFUSED)
      return MakeError("another program has the socket " + Quoted(path));
    ::unlink(path.c_str());  // Its server was killed.
  }
  socket_ = NewSocket();
  const mode_t mask = ::umask(0177);
  const bool is_bound = socket_ && ::bind(fd(), name, sizeof address) == 0;
  ::umask(mask);
  if (!is_bound || ::listen(fd(), SOMAXCONN) != 0) return SysError("listen on", path);
  CORDON_ASSIGN(real_path_, RealPath(path));
  return llvm::Error::success();
}

void ServerSocket::Close() {
  if (socket_ && !real_path_.empty()) ::unlink(real_path_.c_str());
  socket_.Reset();
}

llvm::Expected<std::optional<Client::Peer>> ServerSocket::Accept() const {
  UniqueFd input(::accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!input && (errno == EAGAIN || errno == ECONNABORTED)) return std::nullopt;
  UniqueFd output(input ? ::fcntl(input.get(), F_DUPFD_CLOEXEC, 0) : -1);
  if (!output) return SysError("accept a client on", real_path_);
  const std::optional<ucred> peer = TrustedPeerOf(input.get());
  if (!peer) return std::nullopt;
  return Client::Peer{std::move(input), std::move(output), peer->uid, peer->pid};
}

}  // namespace cordon::enforcer::serve
