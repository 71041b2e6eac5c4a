// The operator's side of a live run's control socket.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/os/wire.h"
#include "runtime-enforcer/protocols/approval.h"
#include "support/error.h"

namespace cordon::enforcer {

class LiveRuns {
 public:
  enum class Which { kAll, kDetached };  // The second reaches the runs' sockets for calls.

  // Of the store that the environment names. A store that is not there has no runs.
  static llvm::Expected<LiveRuns> Find(Which which = Which::kAll);

  const std::vector<std::string>& ids() const { return ids_; }  // The oldest first.

  // `word` is an id, the start of one, or "last" for the newest that is still running.
  llvm::Expected<std::string> Choose(const std::string& word) const;

  // The reply without its "ok". A refusal is an Error.
  llvm::Expected<Fields> Call(const std::string& run, const std::string& verb,
                              const Fields& arguments = {}) const;

  // Sends the request, and leaves the rest of the talk to the caller.
  llvm::Expected<Wire> Open(const std::string& run, const std::string& verb,
                            const Fields& arguments) const;

  llvm::Expected<std::vector<ApprovalRequest>> Waiting(const std::string& run) const;

  // Returns once the run has ended and written its record.
  llvm::Error Stop(const std::string& run) const;

  bool IsRunning(const std::string& run) const { return static_cast<bool>(Connect(run)); }

 private:
  UniqueFd Connect(const std::string& run) const;
  bool Send(Wire& wire, const std::string& verb, const Fields& arguments) const;
  llvm::Error Unanswered(const std::string& run) const;
  llvm::Expected<Fields> Exchange(Wire& wire, const std::string& run, const std::string& verb,
                                  const Fields& arguments) const;

  UniqueFd folder_;
  std::vector<std::string> ids_;
};

}  // namespace cordon::enforcer
