// inotify does not say who opened a bare file. It can have been the workload only if one of its
// opens was under way when the file appeared, because the monitor lets no other go on until the
// file is covered. This keeps those opens, and rules out as many as it can, so that the owner's
// editor or git does not end the run.
//
// For a minute after a hidden file has changed, each open is stopped again when it returns. A
// thread with its own descriptors then cannot close what it got before the monitor has looked.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <vector>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/sandbox/launch_spec.h"

namespace cordon::enforcer {

// The time of a call that the monitor let go on. The kernel has its path some microseconds later,
// or a few milliseconds on a loaded host.
class LastCall {
 public:
  void Note() { time_ = std::chrono::steady_clock::now(); }
  bool MayBeUnderWay() const {
    return std::chrono::steady_clock::now() - time_ < std::chrono::seconds(1);
  }

 private:
  std::chrono::steady_clock::time_point time_{};
};

class OpensUnderWay {
 public:
  void Note(pid_t thread);
  // Whether one of them could have opened and closed a file unseen.
  bool MayGoUnseen() const;
  // Forgets each thread that has left its call, and gives the others a moment to do so. The ids
  // must be the host's.
  void Settle();

  void NoteHiddenFile(time_t changed);
  bool IsWatching() const;
  // Whether the call that `thread` is making is an open whose return is to be seen.
  bool Watch(pid_t thread, llvm::function_ref<bool()> has_own_descriptors);
  // A watched open may have found the bare file and not have a descriptor for it yet.
  void NoteCover(const MountStep& cover);
  // Returns the covers that were placed while the open was watched.
  std::vector<MountStep> Forget(pid_t thread);

 private:
  struct Open {
    LastCall start;
    bool is_watched = false;
    bool cannot_close = false;
    std::vector<MountStep> covers;
  };

  void ForgetOld();

  std::map<pid_t, Open> opens_;
  pid_t newest_ = 0;
  time_t watches_until_ = 0;
};

}  // namespace cordon::enforcer
