// Changes two kinds of call before the kernel sees them, so that unpacking and copying succeed and
// leave ordinary files behind.
//
// A mode loses its set-id bits, except a folder's set-group-id. And where the workload is user 0,
// programs take it for root and give files to other users, whom the sandbox does not map. Such a
// file keeps its owner, as it does when an ordinary user unpacks it.
//
// Modes and owners are in registers, which the workload cannot change once it is stopped. Where a
// decision rests on memory or on a path, the writable mounts are searched after the run.
//
// It also refuses a process any change to a call's mark, once that process has one itself.
#pragma once

#include <ctime>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/interceptor.h"
#include "runtime-enforcer/monitor/observe/live_view.h"
#include "runtime-enforcer/monitor/observe/tracee.h"

namespace cordon::enforcer {

// The workload's user and group, as it sees them.
struct InnerIds {
  uint32_t user = 0;
  uint32_t group = 0;
};
InnerIds InnerIdsOf(const Policy& policy, InnerIds caller = {::geteuid(), ::getegid()});

// The guards that stop at the monitor each call that may need a change.
std::vector<SyscallRule> AmendingGuards(InnerIds ids);

class Amender : public Service, public CallAmender {
 public:
  // The writable mounts among `steps` are what may be searched. `guest` is for a workload on
  // another kernel, whose view is in a frame.
  Amender(InnerIds ids, const std::vector<MountStep>& steps, Tracee* guest = nullptr);

  int Amend(pid_t thread, SyscallProbe& probe, Means means) override;

  llvm::Error Begin(LiveRun& run) override;
  llvm::Error OnWorkloadReady(pid_t process) override;
  llvm::Error Finish(audit::RunEnd& end) override;
  std::string Summary() const override;

 private:
  std::string TargetOf(const SyscallProbe& probe);
  bool IsFolder(const std::string& path) const;
  int AmendMode(SyscallProbe& probe, uint64_t& mode, bool creates, Means means);
  int AmendOwner(uint64_t& user, uint64_t& group, Means means);
  int CheckOpenHow(const SyscallProbe& probe);
  int64_t CallOf(pid_t thread) const;
  void NoteSetId(const std::string& path, int64_t call);

  InnerIds ids_;
  std::vector<std::string> writable_;
  HostTracee host_tracee_;
  Tracee* tracee_;
  LiveRun* run_ = nullptr;
  std::optional<LiveView> view_;
  timespec started_{};
  bool must_search_ = false;
  bool kept_owner_ = false;
  std::map<std::string, int64_t> set_id_files_;  // Each with the first call that asked.
};

}  // namespace cordon::enforcer
