// One call inside the sandbox, from its start until its streams are no longer needed.
#pragma once

#include <poll.h>

#include <deque>
#include <vector>

#include "runtime-enforcer/inside/call_server/launch.h"

namespace cordon::enforcer::calls {

// Reads once and drops the bytes. At the end of the stream it closes `source`.
void Discard(UniqueFd& source);

class ServedCall {
 public:
  // Starts the command. Messages are queued on `monitor`, which must outlive the call.
  ServedCall(const Start& start, ServerEnd& monitor);

  pid_t command() const { return has_ended_ ? 0 : streams_.command; }
  // Whether its end has been reported, and its pipes are not on loan.
  bool is_over() const { return has_ended_ && !is_lent_; }

  void AddWaits(std::vector<pollfd>& waits) const;
  // `fd` is one that AddWaits listed. It may have been closed since.
  void OnReady(int fd);

  void Obey(Input& input);
  void Obey(Taken taken);
  void Obey(Resize resize);
  void Obey(Borrowed borrowed);
  void Obey(Returned returned);

  // Signals the command's process group, or a terminal's foreground group.
  void SignalGroup(int signal) const;
  // Kills the command, and once that has ended, the rest of the call's processes.
  void Kill();
  // Sends the rest of the output, and Ended.
  void OnCommandEnded(int status);

  // The streams that processes in the background may still write to.
  void MoveOutputTo(std::deque<UniqueFd>& leftovers);

 private:
  void CheckStart();
  void Feed();
  size_t Relay(UniqueFd& source);
  void End(Ended ended);

  ServerEnd& monitor_;
  int64_t number_;
  MarkLimit mark_;
  bool is_contained_;
  bool in_background_;
  bool has_terminal_;
  Launched streams_;
  bool is_lent_ = false;
  bool has_ended_ = false;
  std::deque<Input> pending_;
  bool is_mid_line_ = false;  // The last input did not end with a newline.
  bool has_typed_end_ = false;
  size_t untaken_ = 0;
};

}  // namespace cordon::enforcer::calls
