#include "runtime-enforcer/monitor/attribution.h"

#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "runtime-enforcer/monitor/guards.h"
#include "runtime-enforcer/monitor/session.h"

namespace cordon::enforcer {

const Services& ServicesOf(LiveRun& run) { return dynamic_cast<Session&>(run).services(); }

llvm::Error TellOfHit(LiveRun& run, llvm::Error (HitWatcher::*hit)(const Caller&),
                      const Caller& caller) {
  for (const std::unique_ptr<Service>& service : ServicesOf(run)) {
    if (auto* const watcher = dynamic_cast<HitWatcher*>(service.get()))
      CORDON_TRY((watcher->*hit)(caller));
  }
  return llvm::Error::success();
}

int64_t SoleCallOf(LiveRun& run) {
  const CallRoster* const roster = FindService<CallRoster>(run);
  return roster == nullptr ? 0 : roster->SoleCall();
}

std::vector<SyscallRule> MarkGuards(const Job& job, MarkLimit limit) {
  if (!TakesCalls(job)) return {};
  const auto resource = static_cast<uint64_t>(limit);
  return {{"setrlimit", {Action::kTrace}, OneOf(0, {resource})},
          {"prlimit64", {Action::kTrace}, Both(OneOf(1, {resource}), Negated(OneOf(2, {0})))}};
}

bool ChangesMark(const SyscallProbe& probe, MarkLimit limit) {
  const auto is_mark = [&](size_t index) {
    return static_cast<uint32_t>(probe.args.at(index)) == static_cast<uint32_t>(limit);
  };
  return (probe.number == SYS_setrlimit && is_mark(0)) ||
         (probe.number == SYS_prlimit64 && is_mark(1) && probe.args[2] != 0);
}

std::vector<SyscallRule> ForkGuards() {
  std::vector<SyscallRule> guards;
  for (const char* const name : {"clone", "fork", "vfork"}) {
    if (SyscallNumber(kHostArch, name))
      guards.push_back({.syscall = name, .verdict = {Action::kTrace}});
  }
  return guards;
}

void AddCallGuards(const Job& job, FilterSpec& spec) {
  std::ranges::move(MarkGuards(job, MarkLimit::kLinux), std::back_inserter(spec.guards));
  if (TakesCalls(job) && job.policy.limits.pids && spec.mode == FilterMode::kTraced)
    std::ranges::move(ForkGuards(), std::back_inserter(spec.guards));
}

bool IsFork(const SyscallProbe& probe) {
  static const std::array kNumbers = {SyscallNumber(kHostArch, "clone"),
                                      SyscallNumber(kHostArch, "fork"),
                                      SyscallNumber(kHostArch, "vfork")};
  return std::ranges::count(kNumbers, std::optional(probe.number)) > 0;
}

}  // namespace cordon::enforcer
