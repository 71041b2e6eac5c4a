// Watches the programs that a traced workload executes and the files that it names.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/interceptor.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/monitor/observe/exec_log.h"
#include "runtime-enforcer/monitor/observe/file_log.h"
#include "runtime-enforcer/monitor/observe/folder_renames.h"
#include "runtime-enforcer/monitor/observe/loopback_tries.h"
#include "runtime-enforcer/monitor/observe/name_gate.h"
#include "runtime-enforcer/monitor/observe/suspect.h"
#include "runtime-enforcer/monitor/observe/tracee.h"

namespace cordon::enforcer {

class ConnectionWatcher;
class Trip;
class Tripwire;

class Observer : public Service, public CallObserver, public Batcher {
 public:
  // `steps` must outlive it.
  Observer(FileAudit depth, const std::vector<MountStep>& steps, FileJudge::Root root,
           FileAdvisor advisor);
  // In a guest. What may be refused goes to `suspects`, and not to the journal.
  using SuspectSink = std::function<llvm::Error(const SuspectAccess&)>;
  Observer(FileAudit depth, const std::vector<MountStep>& steps, SuspectSink suspects);
  // For a workload on another kernel, whose view is in a frame. Its events are the guest's. That
  // kernel has `own_folders` of its own, and the view tells nothing of them.
  Observer(FileAudit depth, const std::vector<MountStep>& steps, FileAdvisor advisor, Tracee& guest,
           std::vector<std::string> own_folders);

  // What the record's `observed` list gains.
  static std::vector<std::string> Observed(FileAudit depth);

  // `root` is the workload's root. OnWorkloadReady calls this.
  void LookAt(UniqueFd root);

  llvm::Error Begin(LiveRun& run) override;
  llvm::Error OnWorkloadReady(pid_t process) override;
  llvm::Error OnChildEnded(pid_t child, int status) override;
  llvm::Error Finish(audit::RunEnd& end) override;
  std::string Summary() const override { return files_.Summary() + loopback_.summary(); }

  // These must outlive the observer's last call.
  void set_gate(NameGate* gate) { gate_ = gate; }
  void set_tripwire(Tripwire* tripwire) { tripwire_ = tripwire; }

  // Examines what has reached the tripwire.
  llvm::Error CatchUp() override;

  llvm::Expected<std::optional<int>> OnCall(pid_t thread, SyscallProbe& probe) override;
  bool CallMayWait() const override { return may_wait_; }
  bool WatchesOpens(const SyscallProbe& probe) const override;
  bool WatchesReturn(pid_t thread, llvm::function_ref<bool()> has_own_descriptors) override {
    return executing_.contains(thread) ||
           (gate_ != nullptr && gate_->WatchesReturn(thread, has_own_descriptors));
  }
  llvm::Error OnReturned(pid_t thread, bool failed) override;
  llvm::Error OnExecuted(pid_t process) override {
    executing_.erase(process);
    CORDON_TRY(CatchUp());
    started_ = true;
    return programs_.Record(process);
  }
  llvm::Error OnExecuted(Execution execution) {
    started_ = true;
    return programs_.Record(std::move(execution));
  }

 private:
  struct Named {
    std::string written;
    NamedFile file;
    bool is_open_to_reading = false;  // So it was not looked up.
    bool is_certain = false;
  };

  struct Executing {
    const PathCall* call = nullptr;
    std::string program;  // Empty once its interpreters have been examined.
  };

  bool Journals(Intent intent) const {
    return !started_ || depth_ >= (Writes(intent) ? FileAudit::kWrites : FileAudit::kDenied);
  }
  llvm::Expected<std::optional<int>> Inspect(const PathCall& call, SyscallProbe& probe,
                                             NameGate* gate);
  PathArgument FirstOf(const PathCall& call, const SyscallProbe& probe) const;
  llvm::Error OnTrip(Trip& trip);
  void NoteExamined(const std::string& path);
  llvm::Error Journal(const audit::Event& event);
  std::optional<std::string> ReadArgument(const PathArgument& argument, const SyscallProbe& probe);
  llvm::Expected<Named> Resolve(const PathCall& call, const PathArgument& argument,
                                const SyscallProbe& probe);
  llvm::Error Examine(const PathCall& call, Named named, const GateAnswer& answer);
  llvm::Error ExamineInterpreters(const PathCall& call, const std::string& program);
  llvm::Error ExamineExecution(pid_t thread);
  llvm::Error ExamineAddress(const PathCall& call, const SyscallProbe& probe);
  FileAccess Describe(const PathCall& call, std::string path, Intent intent) const;
  llvm::Error Suspect(const FileAccess& access, const std::string& written) const;

  SuspectSink suspects_;
  FileAudit depth_;
  const std::vector<MountStep>& steps_;
  FileJudge::Root root_;
  std::vector<std::string> own_folders_;
  LiveRun* run_ = nullptr;
  ConnectionWatcher* connections_ = nullptr;
  HostTracee host_tracee_;
  Tracee* tracee_ = &host_tracee_;
  std::optional<LiveView> view_;
  std::optional<FileJudge> judge_;
  std::optional<FolderRenames> renames_;
  std::vector<std::string> allowed_paths_;  // Of the call at hand, if it names two.
  FileLog files_;
  LoopbackTries loopback_;
  ExecLog programs_;
  // Threads inside an execve. Its interpreters matter only if it fails, and are slow to find.
  std::map<pid_t, Executing> executing_;
  NameGate* gate_ = nullptr;
  Tripwire* tripwire_ = nullptr;
  std::deque<std::string> examined_;  // The latest paths that a lookup may trip over.
  bool may_wait_ = false;             // The call at hand opens a FIFO.
  bool in_frame_ = false;
  bool started_ = false;
  std::string missing_interpreter_;  // Of the command.
};

}  // namespace cordon::enforcer
