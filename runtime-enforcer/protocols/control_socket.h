// Where a live run listens for its operator: STORE/control/RUN, and for a detached sandbox's calls
// STORE/control/calls/RUN.
//
// No sandbox's mounts show the store. At level `process` a path can still be connected to, so each
// request also carries a descriptor of that folder, opened for reading, which Landlock does not let
// the workload open.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

inline std::string ControlFolder(const std::string& store) { return store + "/control"; }
inline std::string CallsFolder(const std::string& store) { return store + "/control/calls"; }

// Through the folder's descriptor, because a socket's path has at most 107 bytes.
inline sockaddr_un ControlAddress(int folder, const std::string& run) {
  sockaddr_un address{AF_UNIX};
  ("/proc/self/fd/" + std::to_string(folder) + "/" + run)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

// Who is at the other end of a Unix socket. Nothing unless that is this user or root.
std::optional<ucred> TrustedPeerOf(int socket);

class ControlListener {
 public:
  struct Peer {
    UniqueFd socket;  // Invalid unless the caller is this user or root.
    uid_t uid = 0;
  };

  llvm::Error Open(const std::string& folder, const std::string& run);
  int fd() const { return socket_.get(); }
  Peer Accept() const;
  // Whether the descriptors that came with a request are the folder's descriptor.
  bool IsProof(const std::vector<UniqueFd>& descriptors) const;
  void Unlink() const;

 private:
  UniqueFd folder_;
  UniqueFd socket_;
  std::string run_;
};

}  // namespace cordon::enforcer
