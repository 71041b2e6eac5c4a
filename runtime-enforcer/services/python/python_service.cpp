// The guard arrives by one descriptor and reports by another. No descriptor crosses into gVisor or
// a VM, so there the section is refused.
#include "runtime-enforcer/services/python/python_service.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>

#include "compiler/policy/level_traits.h"
#include "compiler/targets/python_guard.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/monitor/process_info.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/services/python/python_command.h"
#include "runtime-enforcer/services/python/python_log.h"
#include "support/files.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

// `-c` puts the current folder first on the path, where a file could pose as RestrictedPython.
std::string Loader(int source, size_t size, int channel) {
  const std::string fd = std::to_string(source);
  return "import sys; sys.path[:] = filter(None, sys.path); import os; text = os.pread(" + fd +
         ", " + std::to_string(size) + ", 0); os.close(" + fd +
         "); guard = sys.modules['cordon_guard'] = type(sys)('cordon_guard'); "
         "exec(compile(text, '<cordon_guard>', 'exec'), vars(guard)); "
         "sys.exit(guard.main(sys.argv[1:], " +
         std::to_string(channel) + "))";
}

class PythonService : public Service {
 public:
  // Returns the code for `-c`.
  llvm::Expected<std::string> Open(const std::string& module) {
    source_.Reset(::memfd_create("cordon_guard", MFD_CLOEXEC));
    std::array<int, 2> ends{};
    if (!source_ || ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      return SysError("create", "the Python guard's channel");
    }
    channel_.Reset(ends[0]);
    guards_end_.Reset(ends[1]);
    CORDON_TRY(WriteAll(source_.get(), module, "the Python guard"));
    return Loader(source_.get(), module.size(), guards_end_.get());
  }

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    job_ = &job;
    setup.start.observed.emplace_back("python");
    setup.hooks.push_back({ChildHook::When::kWorkload,
                           "pass the guard to Python",
                           {source_.get(), guards_end_.get()},
                           [source = source_.get(), channel = guards_end_.get()] {
                             return ::fcntl(source, F_SETFD, 0) == 0 &&
                                    ::fcntl(channel, F_SETFD, 0) == 0;
                           }});
    return llvm::Error::success();
  }

  // The guard's end stays open here too, so the channel never hangs up and is simply drained last.
  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    run.Watch(channel_.get(), POLLIN, [this] { return Receive().takeError(); });
    return llvm::Error::success();
  }

  llvm::Error OnWorkloadReady(pid_t process) override {
    pid_ = SandboxPidOf(process);
    return llvm::Error::success();
  }

  llvm::Error Finish(audit::RunEnd& end) override {
    run_->Unwatch(channel_.get());
    for (bool more = true; more;) {
      CORDON_ASSIGN(more, Receive());
    }
    if (log_) return log_->Flush();
    if (!unavailable_.empty()) return MakeError(unavailable_);
    if (end.outcome.kind != audit::OutcomeKind::kExited) return llvm::Error::success();
    return MakeError(Quoted(job_->command.front()) + " ended with status " +
                     std::to_string(end.outcome.status) +
                     " before it had loaded the guard, which needs CPython 3.9 or later");
  }

  std::string Summary() const override { return log_ ? log_->Summary() : ""; }

 private:
  // False if no message waits.
  llvm::Expected<bool> Receive() {
    std::array<char, 32 << 10> buffer;
    const ssize_t size = ::recv(channel_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && errno != EAGAIN) return SysError("read", "the Python guard's channel");
    if (size < 0) return false;
    llvm::SmallVector<llvm::StringRef> fields;
    llvm::StringRef(buffer.data(), size).split(fields, '\0');
    CORDON_TRY(Take(fields.front(), llvm::ArrayRef<llvm::StringRef>(fields).drop_front()));
    return true;
  }

  llvm::Error Take(llvm::StringRef word, llvm::ArrayRef<llvm::StringRef> fields) {
    if (log_ && word == "refusal") return log_->Add(fields);
    if (!log_ && word == "unavailable" && fields.size() == 1) {
      unavailable_ = Printable(fields[0]);
      return llvm::Error::success();
    }
    if (log_ || word != "ready" || fields.size() != 2) {
      return MakeError("the Python guard sent a message that it does not have");
    }
    audit::Event event{.basis = audit::Basis::kClaimed, .pid = pid_, .program = job_->command[0]};
    log_.emplace(job_->policy.python, event,
                 [this](const audit::Event& refusal) { return run_->Journal(refusal); });
    event.target = "RestrictedPython";
    event.details = {{"phase", std::string("guard")},
                     {"version", fields[0].str()},
                     {"python_version", fields[1].str()}};
    return run_->Journal(event);
  }

  UniqueFd source_;
  UniqueFd channel_;
  UniqueFd guards_end_;
  const Job* job_ = nullptr;
  LiveRun* run_ = nullptr;
  std::optional<pid_t> pid_;
  std::optional<PythonLog> log_;  // Set once the guard is ready.
  std::string unavailable_;
};

llvm::Error RefuseSection(const Job& job, AcceptMissing& accept, const std::string& why) {
  Refusals refusals(accept);
  refusals.UnlessWaived(job.policy.python.front().origin,
                        "the `python` section cannot hold: " + why, Feature::kPython);
  return refusals.Take();
}

llvm::Error RefusePrompt(const Policy& policy, AcceptMissing& accept) {
  Refusals refusals(accept);
  for (const EnvRule& rule : policy.env) {
    if (rule.name != "PYTHONINSPECT") continue;
    refusals.Add(rule.origin, "PYTHONINSPECT would start a prompt that the guard does not hold");
  }
  return refusals.Take();
}

}  // namespace

llvm::Error AddPythonServices(Job& job, AcceptMissing& accept, Services& services) {
  const bool is_level = TraitsOf(job.level).only_python;
  if (job.policy.python.empty() && !is_level) return llvm::Error::success();
  if (TraitsOf(job.level).has_own_kernel) {
    return RefuseSection(job, accept,
                         "the guard does not reach into level " +
                             std::string(IsolationName(job.level)) +
                             "; run the module of `compile --target restricted-python` there");
  }
  llvm::Expected<PythonCommand> command = ParsePythonCommand(job.command);
  if (!command) {
    const std::string problem = llvm::toString(command.takeError());
    if (is_level) return MakeError("level language holds only Python: " + problem);
    return RefuseSection(job, accept, problem);
  }
  CORDON_TRY(RefusePrompt(job.policy, accept));
  CORDON_ASSIGN(const std::string module, PythonGuardModule(job.policy.python));
  auto service = std::make_unique<PythonService>();
  CORDON_ASSIGN(std::string loader, service->Open(module));
  services.push_back(std::move(service));

  job.command = std::move(command->interpreter);
  job.command.insert(job.command.end(), {"-c", std::move(loader)});
  std::ranges::move(command->script, std::back_inserter(job.command));
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
