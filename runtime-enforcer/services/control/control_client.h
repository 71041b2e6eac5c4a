// The operator's side of a live run's control socket.
#pragma once

#include <array>
#include <chrono>
#include <string>
#include <vector>

#include "runtime-enforcer/protocols/control_protocol.h"
#include "support/error.h"

namespace cordon::enforcer {

class LiveRuns {
 public:
  enum class Which { kAll, kDetached };  // kDetached connects to the runs' call sockets.

  // Lists the runs of the store that the environment names. A missing store has no runs.
  static llvm::Expected<LiveRuns> Find(Which which = Which::kAll);
  // Like Find, but `ids` stays empty. It is quick however many runs there are.
  static llvm::Expected<LiveRuns> Unlisted(Which which = Which::kAll);

  const std::vector<std::string>& ids() const { return ids_; }  // The oldest first.

  // `word` is an id, the start of one, or "last" for the newest that is still running.
  llvm::Expected<std::string> Choose(const std::string& word) const;

  // Sends one request, and waits for its reply. A refusal is an Error.
  template <typename Reply = control::Done>
  llvm::Expected<Reply> Call(const std::string& run, const control::Request& request,
                             std::chrono::milliseconds limit = kReplyLimit) const {
    CORDON_ASSIGN(auto channel, Open<control::ClientEnd>(run, request));
    CORDON_ASSIGN(control::Reply reply, AwaitReply(channel, run, limit));
    if (auto* const expected = std::get_if<Reply>(&reply)) return std::move(*expected);
    return MakeError(control::kOtherVersion);
  }

  // Sends Hello and the request, and leaves the rest of the exchange to the caller.
  template <typename End>
  llvm::Expected<End> Open(const std::string& run, const typename End::Outgoing& request) const {
    End channel(Connect(run), control::kMaxMessageBytes);
    if (!channel.SendWith(OwnHello(), std::array{folder_.get()})) return Unanswered(run);
    channel.Send(request, kReplyLimit);  // If the run has hung up, its reply says why.
    return channel;
  }

  // For a client that must not wait: the socket is invalid if the run does not take the connection
  // now, and Unanswered then says why. The first message must come with `proof`.
  UniqueFd Connect(const std::string& run) const;
  llvm::Error Unanswered(const std::string& run) const;
  int proof() const { return folder_.get(); }

  // The error for a run that broke the connection without a reply. `what` follows the run's id.
  llvm::Error HungUp(const std::string& run, const RawChannel& channel,
                     const std::string& what) const;

  llvm::Expected<std::vector<ApprovalRequest>> Waiting(const std::string& run) const;

  // Returns once the run has ended and written its record.
  llvm::Error Stop(const std::string& run) const;

  bool IsRunning(const std::string& run) const { return static_cast<bool>(Connect(run)); }

 private:
  static constexpr std::chrono::seconds kReplyLimit{10};

  static control::Hello OwnHello();
  llvm::Expected<control::Reply> AwaitReply(control::ClientEnd& channel, const std::string& run,
                                            std::chrono::milliseconds limit = kReplyLimit) const;

  std::string path_;
  UniqueFd folder_;
  std::vector<std::string> ids_;
};

}  // namespace cordon::enforcer
