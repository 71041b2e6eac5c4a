#include "runtime-enforcer/levels/gvisor/guest_calls.h"

#include <sched.h>
#include <sys/syscall.h>

#include <algorithm>

#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/os/termios2.h"

namespace cordon::enforcer::gvisor {
namespace {

constexpr size_t kRememberedProcesses = 64;

}  // namespace

FilterSpec GuestFilter(const SyscallRules& rules, const GuardOptions& options) {
  const auto [depth, counts_threads, replaces_termios2, has_network] = options;
  // A thread has one tracer, and a process that init does not trace must not get another.
  std::vector<SyscallRule> guards = {
      {.syscall = "ptrace"},
      {.syscall = "clone3", .verdict = {.action = Action::kDeny, .error = ENOSYS, .quiet = true}}};
  // gVisor lifts RLIMIT_NPROC for a capability in any user namespace.
  if (counts_threads) {
    for (const char* const name : {"clone", "unshare"})
      guards.push_back({.syscall = name, .condition = AnyFlag(0, CLONE_NEWUSER)});
  }
  if (replaces_termios2) {
    for (const Termios2Request& each : kTermios2Requests) {
      guards.push_back(
          {.syscall = "ioctl", .verdict = {Action::kTrace}, .condition = OneOf(1, {each.request})});
    }
  }
  std::ranges::move(ObservingGuards(depth, has_network), std::back_inserter(guards));
  FilterSpec spec = EnforcerFilter(rules, FilterMode::kTraced, std::move(guards));
  if (counts_threads) std::ranges::move(ForkGuards(), std::back_inserter(spec.guards));
  return spec;
}

std::vector<PathSlot> PathSlots() {
  std::vector<PathSlot> slots;
  for (uint32_t number = 0; number <= LastSyscallNumber(kHostArch); ++number) {
    const PathCall* const call = FindPathCall(number);
    if (call == nullptr) continue;
    const auto add = [&](int pointer, int folder) {
      slots.push_back({number, static_cast<uint64_t>(pointer),
                       folder == kNoArgument ? PathSlot::kNone : static_cast<uint64_t>(folder)});
    };
    add(call->first.path, call->first.folder);
    if (call->second) add(call->second->path, call->second->folder);
    if (call->flags == PathCall::Flags::kOpenHow) add(call->flags_index, kNoArgument);
  }
  slots.push_back({SYS_fchmod, PathSlot::kNone, 0});
  return slots;
}

void GuestTracee::Remember(pid_t process, std::vector<std::string> arguments) {
  if (arguments_.size() >= kRememberedProcesses) arguments_.erase(arguments_.begin());
  arguments_[process] = std::move(arguments);
}

std::vector<std::string> GuestTracee::Arguments() const {
  const auto found = arguments_.find(stop_.pid);
  return found == arguments_.end() ? std::vector<std::string>() : found->second;
}

const std::string* GuestTracee::BytesAt(uint64_t address) const {
  const auto found = std::ranges::find(stop_.snapshots, address, &Snapshot::address);
  errno = EFAULT;
  return found == stop_.snapshots.end() ? nullptr : &found->bytes;
}

bool GuestTracee::Read(uint64_t address, std::span<char> bytes) const {
  const std::string* const known = BytesAt(address);
  return known != nullptr && known->copy(bytes.data(), bytes.size()) == bytes.size();
}

std::optional<std::string> GuestTracee::ReadPath(uint64_t address) const {
  const std::string* const known = BytesAt(address);
  if (known == nullptr || known->find('\0') == std::string::npos) return std::nullopt;
  return known->c_str();  // NOLINT(readability-redundant-string-cstr): it ends at the first NUL.
}

std::optional<std::string> GuestTracee::PathOf(int descriptor) {
  for (const Snapshot& snapshot : stop_.snapshots) {
    if (snapshot.descriptor == descriptor && snapshot.folder.starts_with('/'))
      return snapshot.folder;
  }
  errno = ENOTDIR;
  return std::nullopt;
}

GuestCalls::GuestCalls(const InterceptContext& context, GuestTracee& tracee, Observer& observer,
                       Sender reply)
    : context_(context), tracee_(tracee), observer_(observer), reply_(std::move(reply)) {
  context.log.set_identify([&tracee](pid_t process) {
    return Caller{tracee.stop().program, process, tracee.stop().call};
  });
}

llvm::Error GuestCalls::OnStop(Stop received) {
  tracee_.Show(std::move(received));
  const Stop& stop = tracee_.stop();
  const pid_t process = tracee_.thread();
  const SyscallProbe probe{AuditArch(kHostArch), stop.syscall, stop.args};
  if (stop.cause == Stop::Cause::kOwnCall) return Proceed(probe);
  const Decision decision = Decide(context_.spec, probe);
  const Action action = decision.verdict.action;
  if (stop.cause != Stop::Cause::kCall) {
    // SIGSYS has other senders, so it counts only if the policy does answer this call with it.
    if (action == (stop.cause == Stop::Cause::kTrapped ? Action::kTrap : Action::kKillThread))
      CORDON_TRY(context_.log.Record(process, probe, decision));
    return reply_({stop.serial, Answer::kProceed, 0});
  }
  switch (action) {
    case Action::kTrace:
    case Action::kLog:
      if (const Decision own = Decide(context_.spec.rules, kHostArch, probe);
          own.verdict.action == Action::kLog) {
        CORDON_TRY(context_.log.Record(process, probe, own));
      }
      return Proceed(probe);
    case Action::kAsk:
      return context_.Ask(process, probe, decision, [this, stop, probe](int error) {
        tracee_.Show(stop);
        return error == 0 ? Proceed(probe) : reply_({stop.serial, Answer::kRefuse, error});
      });
    case Action::kAllow:  // The workload's own filter asked for a tracer, and it has none.
      return reply_({stop.serial, Answer::kRefuse, ENOSYS});
    default:
      CORDON_TRY(context_.log.Record(process, probe, decision));
      return reply_({stop.serial, action == Action::kKill ? Answer::kKill : Answer::kRefuse,
                     decision.verdict.error});
  }
}

llvm::Error GuestCalls::Proceed(const SyscallProbe& probe) {
  SyscallProbe amended = probe;
  CORDON_ASSIGN(const std::optional<int> result, observer_.OnCall(tracee_.thread(), amended));
  const uint64_t serial = tracee_.stop().serial;
  if (result) return reply_({serial, Answer::kRefuse, *result});
  const int error =
      context_.amender->Amend(tracee_.thread(), amended, CallAmender::Means::kRewrite);
  if (error != CallAmender::kProceed) return reply_({serial, Answer::kRefuse, error});
  if (amended.args != probe.args) return reply_({serial, Answer::kProceed, 0, amended.args});
  return reply_({serial, IsFork(probe) ? Answer::kProceedToFork : Answer::kProceed, 0});
}

llvm::Error GuestCalls::OnExecuted(const Executed& executed) {
  Execution execution{executed.program,
                      executed.pid,
                      std::nullopt,
                      executed.folder,
                      SplitArguments(executed.arguments),
                      executed.call};
  if (executed.parent != 0) execution.parent = executed.parent;
  tracee_.Remember(executed.pid, execution.arguments.words);
  return observer_.OnExecuted(std::move(execution));
}

}  // namespace cordon::enforcer::gvisor
