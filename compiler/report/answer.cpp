#include "compiler/report/answer.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "compiler/policy/network_evaluate.h"
#include "compiler/policy/runtime_evaluate.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::report {
namespace {

// The parts of /proc that the enforcer hides, because they describe the host.
bool IsHiddenInProc(const std::string& inside) {
  constexpr std::array<std::string_view, 8> kHidden = {
      "acpi", "asound", "bus", "cmdline", "kallsyms", "keys", "sched_debug", "scsi"};
  const std::vector<std::string_view> names = PathNames(inside);
  if (names.size() < 2 || names[0] != "proc") return false;
  struct stat status;
  return std::ranges::count(kHidden, names[1]) > 0 ||
         (names.size() == 2 && ::lstat(inside.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
          (status.st_mode & S_IROTH) == 0);
}

// Whether a cover names a path that the workload could make, because it is not there to be covered.
bool IsCoveredButAbsent(const FileView& files, std::string inside) {
  while (inside.size() > 1) {
    const std::string parent = inside.substr(0, std::max<size_t>(inside.rfind('/'), 1));
    if (files.Decide(Access::kWrite, parent).allowed) {
      const std::optional<std::string> on_host = files.HostPathOf(inside);
      struct stat status;
      return on_host && ::lstat(on_host->c_str(), &status) != 0 && errno == ENOENT;
    }
    inside = parent;
  }
  return false;
}

Answer AskPython(std::span<const PythonRule> rules, PythonRule::Kind kind, std::string_view name) {
  const PythonDefault fallback = DefaultInPython(kind, name);
  if (fallback == PythonDefault::kNever) return {{Action::kDeny}, {}, "no rule can allow it"};
  if (const PythonRule* const rule = DecidePython(rules, kind, name)) {
    return {{rule->allow ? Action::kAllow : Action::kDeny}, rule->origin};
  }
  return {{fallback == PythonDefault::kOpen ? Action::kAllow : Action::kDeny},
          {},
          fallback == PythonDefault::kPartly ? "no rule matches, so only some uses work"
                                             : "no rule matches"};
}

}  // namespace

Oracle::Oracle(const Policy& policy, const Surroundings& surroundings)
    : policy_(policy),
      files_(policy, Places::Current()),
      filter_{.arch = surroundings.arch, .rules = policy.syscalls, .guards = surroundings.guards} {
  const auto cover = [&](const std::string& path, Cover::Kind kind) {
    llvm::Expected<std::string> real = RealPath(path);
    if (real) files_.CoverOnHost(*real, {kind});
    llvm::consumeError(real.takeError());
  };
  for (const std::string& file : surroundings.policy_files) cover(file, Cover::Kind::kProtect);
  cover(surroundings.store, Cover::Kind::kHide);
}

Answer Oracle::Ask(const Attempt& attempt) const {
  switch (attempt.kind) {
    case Attempt::Kind::kRead:
      return AskFiles(Access::kRead, attempt.path);
    case Attempt::Kind::kWrite:
      return AskFiles(Access::kWrite, attempt.path);
    case Attempt::Kind::kExecute:
      return AskFiles(Access::kExecute, attempt.path);
    case Attempt::Kind::kConnect:
    case Attempt::Kind::kHttp:
      return AskNetwork(attempt);
    case Attempt::Kind::kPython:
      return AskPython(policy_.python, attempt.python_kind, attempt.python_name);
    case Attempt::Kind::kSyscall:
      break;
  }
  return AskFilter(attempt);
}

// Whoever asks about "~/.ssh/id_ed25519" means the host's, not one that the workload might make.
bool Oracle::IsLeftOutside(const std::string& inside) const {
  const FileView::Entry& entry = *files_.Providing(inside);
  const auto is_beneath = [&](const auto& other) { return IsWithin(other.first, inside); };
  if (entry.mount->kind != MountKind::kTmpfs || std::ranges::any_of(files_.entries(), is_beneath)) {
    return false;
  }
  return entry.mount->target == Path{Path::Base::kHome} || ::access(inside.c_str(), F_OK) == 0;
}

Answer Oracle::AskFiles(Access access, const Path& path) const {
  using Reason = FileDecision::Reason;
  const std::string inside = files_.Inside(path);
  const auto [allowed, reason, origin] = files_.Decide(access, inside);
  if (reason == Reason::kBuiltIn && IsHiddenInProc(inside)) {
    return {{Action::kDeny}, {}, "Cordon hides it under any policy"};
  }
  if (reason == Reason::kNotMounted && access == Access::kRead && inside == "/etc/resolv.conf" &&
      !policy_.network.hosts.empty()) {
    return {{Action::kAllow}, {}, "the sandbox's own, which names the gateway"};
  }
  Answer answer{
      {allowed ? Action::kAllow : Action::kDeny}, origin, std::string(ReasonText(reason))};
  if (reason == Reason::kMounted && access != Access::kWrite && IsLeftOutside(inside)) {
    answer.verdict = {Action::kDeny};
    answer.reason = "not mounted: an empty tmpfs is in its place";
  } else if (reason == Reason::kMounted) {
    const std::optional<std::string> on_host = files_.HostPathOf(inside);
    const bool copied = files_.Providing(inside)->mount->kind == MountKind::kOverlay;
    answer.reason = !on_host
                        ? "the sandbox's own"
                        : (copied ? "a copy of the host's " : "the host's ") + Quoted(*on_host);
  }
  if (origin.file.empty() && reason == Reason::kHidden) answer.reason += ", as Cordon's store";
  if (origin.file.empty() && reason == Reason::kProtected) answer.reason += ", as a policy's file";
  if (access == Access::kWrite && (reason == Reason::kHidden || reason == Reason::kProtected) &&
      IsCoveredButAbsent(files_, inside)) {
    answer.reason += " if it exists at launch; it is absent now, so a run could create it";
  }
  if (path.base != Path::Base::kRoot) answer.reason += "; inside it is " + Quoted(inside);
  return answer;
}

Answer Oracle::AskNetwork(const Attempt& attempt) const {
  constexpr std::array kReasons = {"", "no rule grants it", "the address is not public",
                                   "no line of an HTTP block matches",
                                   "servers could read the path in different ways"};
  const Endpoint endpoint = *Endpoint::Parse(attempt.endpoint);
  const NetworkRules& rules = policy_.network;
  const bool is_request = attempt.kind == Attempt::Kind::kHttp;
  const NetworkDecision decision =
      is_request ? DecideRequest(rules, endpoint, attempt.method, attempt.request_path)
                 : DecideConnect(rules, endpoint);
  Answer answer{
      {decision.action}, decision.origin(), kReasons.at(static_cast<size_t>(decision.reason))};
  if (!is_request && decision.action != Action::kDeny &&
      FindHttpBlock(rules, endpoint) != nullptr) {
    answer.reason = "only for what an HTTP block permits";
  }
  return answer;
}

Answer Oracle::AskFilter(const Attempt& attempt) const {
  const Arch arch = filter_.arch;
  const std::optional<uint32_t> number = SyscallNumber(arch, attempt.syscall);
  if (!number) {
    return {{Action::kDeny, ENOSYS}, {}, std::string(ArchName(arch)) + " has no such call", false};
  }
  SyscallProbe probe{AuditArch(arch), *number};
  for (size_t i = 0; i < attempt.arguments.size(); ++i) {
    probe.args.at(i) = Resolve(attempt.arguments[i], arch, ArgWidth::k64);
  }
  const Decision decision = Decide(filter_, probe);
  if (decision.reason == Decision::Reason::kGuard) {
    return {decision.verdict, {}, "Cordon refuses it under any policy"};
  }
  if (decision.rule != nullptr) return {decision.verdict, decision.rule->origin};
  return {decision.verdict, filter_.rules.fallback.origin, "no rule matches"};
}

}  // namespace cordon::report
