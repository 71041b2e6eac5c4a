// The Unix socket on which a server listens, for its own user and root alone.
#pragma once

#include <optional>
#include <string>

#include "runtime-enforcer/commands/serve/client.h"

namespace cordon::enforcer::serve {

class ServerSocket {
 public:
  ServerSocket() = default;
  ServerSocket(const ServerSocket&) = delete;
  ServerSocket& operator=(const ServerSocket&) = delete;
  ~ServerSocket() { Close(); }

  // It replaces a socket on which nothing listens, and refuses any other file.
  llvm::Error Open(const std::string& path);
  // Removes the socket.
  void Close();

  int fd() const { return socket_.get(); }
  const std::string& real_path() const { return real_path_; }

  // Nothing if no client waits, or if it is another user.
  llvm::Expected<std::optional<Client::Peer>> Accept() const;

 private:
  UniqueFd socket_;
  std::string real_path_;
};

}  // namespace cordon::enforcer::serve
