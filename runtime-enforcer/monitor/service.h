// A service is a component that works alongside a run, such as the limits, the gateway or the
// alerts. Each level calls the same services in the same order, in the monitor's process and on its
// only thread. An error from any call ends the run with status 125.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "audit/store/recorder.h"
#include "compiler/policy/feature.h"
#include "compiler/policy/policy.h"
#include "runtime-enforcer/admission/config.h"
#include "runtime-enforcer/sandbox/child_hook.h"
#include "runtime-enforcer/sandbox/mount_step.h"

namespace cordon::enforcer {

struct AdmissionRequest;

// What is to be run. It outlives the services.
struct Job {
  const Policy& policy;
  Isolation level;
  std::vector<std::string> policy_files;  // Host paths: the main file first, and trusted keys last.
  std::vector<std::string> command;
  std::string store;
  const OperatorConfig& config;
  const AdmissionRequest& asked;  // A reload is admitted under the same flags.
};

// What services add to the sandbox before it is built.
struct Setup {
  AcceptMissing& accept;
  audit::RunStart& start;           // Add to `observed` and `mechanisms`.
  std::vector<Mount> mounts;        // The policy's mounts, still unresolved.
  std::vector<Cover> covers;        // The policy's covers, still unresolved.
  std::vector<std::string> hidden;  // Real host paths that no mount may show, such as the store.
  std::vector<EnvRule> env;         // The policy's variables, at most one per name.
  std::vector<ChildHook> hooks;
  FileSources sources;
};

// The run, while the monitor watches it.
class LiveRun {
 public:
  using Callback = std::function<llvm::Error()>;

  virtual audit::Recorder& recorder() = 0;

  // Appends to the journal, and then shows the event to each service's OnEvent.
  virtual llvm::Error Journal(const audit::Event& event) = 0;

  // Calls `ready` whenever poll reports `events`, a hang-up or an error on `fd`. Replaces an
  // earlier watch of it. A callback may watch and unwatch; unwatch before closing.
  virtual void Watch(int fd, short events, Callback ready) = 0;
  virtual void Unwatch(int fd) = 0;
  virtual void Every(std::chrono::milliseconds period, Callback tick) = 0;

  // Kills the workload and records `outcome`. Only the first call has an effect.
  virtual void End(audit::Outcome outcome) = 0;

 protected:
  ~LiveRun() = default;
};

// A syscall that an `ask` rule holds at the monitor.
struct Question {
  audit::Event call;  // Its target, rule, pid, program and arguments. It has no verdict yet.
  std::function<llvm::Error(bool allow)> answer;  // To be called once, now or later.
};

class Service {
 public:
  virtual ~Service() = default;

  // Called before the sandbox is forked and before the key is read, so a process forked here holds
  // no key. Refuses what cannot be enforced. The monitor's signals are already blocked.
  virtual llvm::Error Prepare(const Job& /*job*/, Setup& /*setup*/) {
    return llvm::Error::success();
  }

  // Called once the run is in the ledger, before the command starts. `run` lasts until Finish
  // returns.
  virtual llvm::Error Begin(LiveRun& /*run*/) { return llvm::Error::success(); }

  // `process` is the host pid of the process that will execute the command once all services have
  // returned. Init's hooks have run.
  virtual llvm::Error OnWorkloadReady(pid_t /*process*/) { return llvm::Error::success(); }

  virtual llvm::Error OnEvent(const audit::Event& /*event*/) { return llvm::Error::success(); }

  // The monitor reaps all of its children, including those that a service started.
  virtual llvm::Error OnChildEnded(pid_t /*child*/, int /*status*/) {
    return llvm::Error::success();
  }

  // How many of these bytes of the sandbox's terminal may be shown.
  virtual size_t AdmitOutput(size_t bytes) { return bytes; }

  // Whether this service takes the question. If none does, the call is denied.
  virtual llvm::Expected<bool> Ask(const Question& /*question*/) { return false; }

  // Called after the workload's last process has gone, even after an error, if Begin was called. It
  // may still journal. Services finish in their order, and OnEvent is called until all have.
  virtual llvm::Error Finish(audit::RunEnd& /*end*/) { return llvm::Error::success(); }

  // Lines for standard error, each starting "cordon: " or indented. Empty if nothing was refused.
  virtual std::string Summary() const { return ""; }
};

using Services = std::vector<std::unique_ptr<Service>>;

}  // namespace cordon::enforcer
