// Makes `hide` and `protect` hold by name for a whole run. Three things work together:
//
// - A mount covers each match, as at launch. When the host creates or replaces one, inotify tells
//   the monitor, which adds a mount (live_covers.h).
// - Until that mount is there, and for names that do not exist, the monitor answers stopped
//   calls by their paths (call_gate.h).
// - A thread can change a path after the monitor has read it. So each new file is checked for signs
//   that it was reached before it was covered, and the gateway waits for that check (exposure.h).
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime-enforcer/monitor/covers/call_gate.h"
#include "runtime-enforcer/monitor/covers/live_covers.h"
#include "runtime-enforcer/monitor/forwarding_hold.h"

namespace cordon::enforcer {

class CoverService final : public Service, public NameGate, public ForwardingHold {
 public:
  // Appends the covers to `steps`, and puts the service before the others.
  static llvm::Expected<CoverService*> Add(const Setup& setup, const OwnFiles& own,
                                           const Host& host, const MountTable& table,
                                           std::vector<MountStep>& steps, FileAccessBy by,
                                           Services& services);

  // Says that the monitor will pass stopped calls to this gate. Returns the depth whose calls the
  // filter must stop: what is refused may not depend on what is journalled.
  FileAudit Gate(FileAudit depth);

  // Whether the host could put a hidden file in the workload's sight. Each open must then be
  // stopped.
  bool hides_by_name() const { return hides_by_name_; }

  const LiveCovers& covers() const { return covers_; }

  llvm::Error Begin(LiveRun& run) override;
  llvm::Error OnWorkloadReady(pid_t process) override;
  llvm::Error Finish(audit::RunEnd& end) override;
  std::string Summary() const override { return covers_.summary(); }

  llvm::Error CatchUp() override;
  llvm::Expected<GateAnswer> Admit(const NamedCall& call) override { return gate_.Admit(call); }
  void OnUnseen(pid_t thread, Intent intent) override;
  bool WatchesOpens() const override { return covers_.calls().opens.IsWatching(); }
  bool WatchesReturn(pid_t thread, llvm::function_ref<bool()> has_own_descriptors) override {
    return covers_.calls().opens.Watch(thread, has_own_descriptors);
  }
  llvm::Error OnReturned(pid_t thread, bool failed) override {
    return covers_.OnReturned(thread, failed);
  }
  bool IsHidden(const std::string& path) const override;

  llvm::Expected<std::vector<int>> HoldDescriptors() override {
    return by_ == FileAccessBy::kPorter ? std::vector<int>() : covers_.watch().HoldDescriptors();
  }

 private:
  llvm::Error Attach(pid_t process);
  llvm::Error Tick();

  FileAccessBy by_ = FileAccessBy::kWorkload;
  bool has_rules_ = false;
  bool hides_by_name_ = false;
  LiveRun* run_ = nullptr;
  pid_t runtime_ = -1;
  LiveCovers covers_;
  CallGate gate_{covers_};
  std::chrono::steady_clock::time_point next_search_;
};

}  // namespace cordon::enforcer
