// One client of the server. It passes each request to whatever does the work, and clears up after
// the client has gone.
#pragma once

#include <sys/types.h>

#include <functional>

#include "runtime-enforcer/commands/serve/client_sandboxes.h"

namespace cordon::enforcer::serve {

class Client {
 public:
  struct Peer {
    UniqueFd input;
    UniqueFd output;
    uid_t uid = 0;
    pid_t pid = 0;  // 0 if it is in a pid namespace that the server cannot see.
  };

  // `gone` is called from the loop once nothing of the client's is left, and may destroy it.
  Client(Shared& shared, Peer peer, std::function<void()> gone);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  void Close() { connection_.Close(); }

 private:
  void OnRequest(Request::Body& body, Reply reply);
  void OnClosed();
  void ClearUp();
  void AwaitFlush(int tries_left);

  // Each of these either returns an error, or sees to the reply.
  static llvm::Error On(const Failure& failure, Reply reply);
  llvm::Error On(const op::Hello& hello, Reply reply);
  llvm::Error On(op::Status status, Reply reply) const;
  llvm::Error On(op::Run& run, Reply reply);
  llvm::Error On(op::RunCode& run, Reply reply);
  llvm::Error On(op::File& file, Reply reply);
  llvm::Error On(const op::Input& input, Reply reply);
  llvm::Error On(const op::Ack& ack, Reply reply);
  llvm::Error On(const op::Signal& signal, Reply reply);
  llvm::Error On(const op::Resize& resize, Reply reply);
  llvm::Error On(const op::Cancel& cancel, Reply reply);
  llvm::Error On(const op::Resolve& resolve, Reply reply);

  Shared& shared_;
  pid_t pid_;
  std::function<void()> gone_;
  Connection connection_;
  TaskTable tasks_{shared_.loop};
  ClientSandboxes sandboxes_;
  UniqueFd process_;  // A pidfd, if the connection is to end with the client's process.
  Alarm flush_{shared_.loop};
  bool is_greeted_ = false;
  bool is_cleared_ = false;
};

}  // namespace cordon::enforcer::serve
