#include "runtime-enforcer/monitor/syscall_log.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/monitor/refusal_summary.h"
#include "runtime-enforcer/monitor/remedy.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

// The workload controls its programs' names, its arguments and unknown syscall numbers. Past this
// many kinds, only the call and its rule distinguish kinds.
constexpr size_t kMaxDetailedKinds = 1000;

std::string HexText(uint64_t value) { return "0x" + llvm::utohexstr(value, /*LowerCase=*/true); }

std::string ErrnoText(uint16_t error) {
  const std::optional<std::string_view> name = ErrnoName(error);
  return name ? std::string(*name) : std::to_string(error);
}

std::string_view ReasonName(Decision::Reason reason) {
  constexpr std::array<std::string_view, 4> kNames = {"rule", "default", "foreign-abi", "guard"};
  return kNames[static_cast<size_t>(reason)];
}

audit::Event EventOf(const FilterSpec& spec, const SyscallProbe& probe, const Decision& decision,
                     std::optional<std::string_view> name) {
  const Action action = decision.verdict.action;
  audit::Event event{.kind = audit::EventKind::kSyscall, .verdict = audit::EventVerdict::kDeny};
  if (LetsRun(action)) event.verdict = audit::EventVerdict::kAllow;
  if (action >= Action::kKillThread) event.verdict = audit::EventVerdict::kKill;
  event.target = name ? std::string(*name) : "syscall-" + std::to_string(probe.number);
  event.rule = decision.rule != nullptr ? decision.rule->origin.ToString() : "default";

  // Registers past a call's arguments hold whatever the program last left there.
  const size_t count = name ? SyscallArgs(spec.arch, *name).size() : 0;
  std::vector<std::string> args(count);
  std::transform(probe.args.begin(), probe.args.begin() + count, args.begin(), HexText);
  event.details = {{"action", std::string(ActionName(action))},
                   {"reason", std::string(ReasonName(decision.reason))},
                   {"args", std::move(args)}};
  if (action == Action::kDeny || action == Action::kAsk)
    event.details.push_back({"errno", ErrnoText(decision.verdict.error)});
  if (decision.reason == Decision::Reason::kForeignAbi) {
    event.details.push_back({"audit_arch", HexText(probe.audit_arch)});
  }
  return event;
}

std::string Decider(const Decision& decision) {
  if (decision.reason == Decision::Reason::kDefault) return "by default";
  if (decision.reason != Decision::Reason::kRule) return "by Cordon's own guard";
  return "by " + Printable(decision.rule->origin.ToString());
}

std::string Happened(const Verdict& verdict) {
  switch (verdict.action) {
    case Action::kKill:
      return "killed the process";
    case Action::kKillThread:
      return "killed the thread";
    case Action::kTrap:
      return "raised SIGSYS";
    default:
      return "denied with " + ErrnoText(verdict.error);
  }
}

}  // namespace

StoppedCall SyscallLog::Describe(pid_t thread, const SyscallProbe& probe,
                                 const Decision& decision) const {
  std::optional<std::string_view> name;
  if (decision.reason != Decision::Reason::kForeignAbi)
    name = SyscallName(spec_.arch, probe.number);
  StoppedCall call{EventOf(spec_, probe, decision, name), decision, "", name.has_value()};
  Caller caller = identify_(thread);
  call.event.program = std::move(caller.program);
  call.event.pid = caller.pid;
  call.event.call = caller.call;
  if (!LetsRun(decision.verdict.action)) {
    call.remedy = FindRemedy(spec_, probe).ToString();
    call.event.details.push_back({"fix", call.remedy});
  }
  return call;
}

llvm::Error SyscallLog::Record(StoppedCall call) {
  const audit::Event& event = call.event;
  const Action action = call.decision.verdict.action;
  if (action == Action::kKill && event.pid && event.pid == identify_(command_).pid) {
    command_killed_by_ = event.target + ", " + Decider(call.decision);
  }
  Key key{event.target, event.rule, action, event.program, call.remedy};
  if (tallies_.size() >= kMaxDetailedKinds && !tallies_.contains(key)) {
    key = Key{call.is_named ? event.target : "", event.rule, action, "", ""};
  }
  Tally& tally = tallies_[key];
  tally.remedy = std::move(call.remedy);
  tally.decision = call.decision;
  return tally.fold.Add(std::move(call.event), Fold::kUsual, sink_);
}

llvm::Error SyscallLog::Flush() {
  for (auto& [key, tally] : tallies_) CORDON_TRY(tally.fold.Flush(sink_));
  return llvm::Error::success();
}

std::string SyscallLog::Summary() const {
  std::vector<const Tally*> refused;
  for (const auto& [key, tally] : tallies_) {
    if (!LetsRun(tally.decision.verdict.action)) refused.push_back(&tally);
  }
  std::ranges::sort(refused, std::greater(), [](const Tally* tally) {
    return std::pair(tally->decision.verdict.action, tally->fold.total());
  });
  std::vector<RefusedKind> kinds;
  for (const Tally* const tally : refused) {
    const audit::Event& event = tally->fold.latest();
    std::string what = event.target;
    if (!event.program.empty()) what += " from " + Printable(event.program);
    what += ": " + Happened(tally->decision.verdict) + " " + Decider(tally->decision);
    kinds.push_back({std::move(what), tally->fold.total(), tally->remedy});
  }
  return SummariseRefusals("call", "calls", kinds);
}

}  // namespace cordon::enforcer
