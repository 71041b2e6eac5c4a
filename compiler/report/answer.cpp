#include "compiler/report/answer.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include <llvm/ADT/STLExtras.h>

#include "compiler/policy/filter_spec.h"
#include "compiler/policy/level_rules.h"
#include "compiler/policy/level_traits.h"
#include "compiler/policy/runtime_evaluate.h"
#include "compiler/report/network_answer.h"
#include "compiler/targets/python_guard.h"
#include "support/files.h"
#include "support/own_installation.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::report {
namespace {

// The parts of /proc that the enforcer hides, because they describe the host.
bool IsHiddenInProc(const std::string& inside) {
  constexpr std::array<std::string_view, 9> kHidden = {
      "acpi", "asound", "bus", "cmdline", "fs", "kallsyms", "keys", "sched_debug", "scsi"};
  const std::vector<std::string_view> names = PathNames(inside);
  if (names.size() < 2 || names[0] != "proc") return false;
  struct stat status;
  return std::ranges::count(kHidden, names[1]) > 0 ||
         (names.size() == 2 && ::lstat(inside.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
          (status.st_mode & S_IROTH) == 0);
}

// gVisor has a /sys under any policy, and only the policy's own mounts show in it.
bool IsInOwnSys(const FileView& files, const std::string& inside) {
  const FileView::Entry* const entry = files.Providing(inside);
  return IsWithin(inside, "/sys") && (entry == nullptr || entry->target == "/" || entry->is_system);
}

bool IsAbsent(const std::string& path) {
  struct stat status;
  return ::lstat(path.c_str(), &status) != 0 && errno == ENOENT;
}

// The covered path at or above `inside`, on the host, if it is absent from a writable folder.
std::optional<std::string> CoveredButAbsent(const FileView& files, std::string inside) {
  while (inside.size() > 1) {
    const std::string parent = inside.substr(0, std::max<size_t>(inside.rfind('/'), 1));
    if (files.Decide(Access::kWrite, parent).allowed) {
      const std::optional<std::string> on_host = files.HostPathOf(inside);
      const FileView::Entry& entry = *files.Providing(inside);
      // If the mount's source is absent, this host cannot be one that runs the policy.
      if (!on_host || !IsAbsent(*on_host) || IsAbsent(entry.source)) break;
      return on_host;
    }
    inside = parent;
  }
  return std::nullopt;
}

// A question about "~/.ssh/id_ed25519" means the host's file, not one that the workload might make.
bool IsLeftOutside(const FileView& files, const std::string& inside) {
  const FileView::Entry& entry = *files.Providing(inside);
  const auto is_beneath = [&](const auto& other) { return IsWithin(other.first, inside); };
  if (entry.mount->kind != MountKind::kTmpfs || std::ranges::any_of(files.entries(), is_beneath)) {
    return false;
  }
  return entry.mount->target == Path{Path::Base::kHome} || ::access(inside.c_str(), F_OK) == 0;
}

std::optional<std::string> IfPresent(const Mount& mount, const std::string& source) {
  const bool is_known = source.find("${") == std::string::npos;
  return mount.optional && is_known && IsAbsent(source) ? std::nullopt : std::optional(source);
}

// What level `process` grants with no rule.
bool IsOpenToProcess(Access access, std::string_view path) {
  constexpr std::array kDevices = {"/dev/null",   "/dev/zero",    "/dev/full",
                                   "/dev/random", "/dev/urandom", "/dev/tty"};
  return access != Access::kExecute &&
         (llvm::is_contained(kDevices, path) ||
          (access == Access::kRead && llvm::is_contained(kProcessLevelFacts, path)));
}

std::string Named(Isolation level) { return "level " + std::string(IsolationName(level)); }

std::string NeedsWaiver(std::string_view feature) {
  return ", so a run is refused unless it has --accept-missing " + std::string(feature);
}

std::string Whose(const FileView& files, const std::string& inside) {
  const std::optional<std::string> on_host = files.HostPathOf(inside);
  if (!on_host) {
    const bool lasts = files.Providing(inside)->mount->kind == MountKind::kKeep;
    return lasts ? "the sandbox's own, kept between runs" : "the sandbox's own";
  }
  if (IsWithin(*on_host, kInImage)) return "the image's " + Quoted(inside);
  const bool copied = files.Providing(inside)->mount->kind == MountKind::kOverlay;
  return (copied ? "a copy of the host's " : "the host's ") + Quoted(*on_host);
}

}  // namespace

Oracle::Oracle(const Policy& policy, const Surroundings& surroundings)
    : policy_(policy),
      level_(std::max(policy.isolation.value, surroundings.level)),
      held_(HeldAt(level_, policy)),
      files_(held_, Places::Current()),
      present_(held_, Places::Current(), IfPresent),
      filter_{.arch = surroundings.arch,
              .rules = held_.syscalls,
              .guards = surroundings.guards(policy, level_)} {
  const auto cover = [&](const std::string& path, Cover::Kind kind) {
    llvm::Expected<std::string> real = RealPath(path);
    if (!real) return llvm::consumeError(real.takeError());
    files_.CoverOnHost(*real, {kind});
    present_.CoverOnHost(*real, {kind});
  };
  for (const std::string& file : surroundings.policy_files) cover(file, Cover::Kind::kProtect);
  for (const std::string& path : OwnInstallation()) cover(path, Cover::Kind::kProtect);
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
    case Attempt::Kind::kOperation:
      return AnswerOnNetwork(held_, level_, files_, attempt);
    case Attempt::Kind::kPython:
      return AskPython(attempt.python_kind, attempt.python_name);
    case Attempt::Kind::kSyscall:
      break;
  }
  return AskFilter(attempt);
}

Answer Oracle::AskPython(PythonRule::Kind kind, std::string_view name) const {
  if (policy_.python.empty() && !TraitsOf(level_).only_python) {
    return {{Action::kAllow}, {}, "the policy has no `python` rule, so Python is not guarded"};
  }
  if (TraitsOf(level_).has_own_kernel) {
    return {{Action::kAllow},
            policy_.python.front().origin,
            Named(level_) + " does not guard Python" + NeedsWaiver("python")};
  }
  const PythonDefault fallback = DefaultInPython(kind, name);
  if (fallback == PythonDefault::kNever) return {{Action::kDeny}, {}, "no rule can allow it"};
  if (const PythonRule* const rule = DecidePython(policy_.python, kind, name)) {
    return {{rule->allow ? Action::kAllow : Action::kDeny}, rule->origin};
  }
  return {{fallback == PythonDefault::kOpen ? Action::kAllow : Action::kDeny},
          {},
          fallback == PythonDefault::kPartly ? "no rule matches, so only some uses work"
                                             : "no rule matches"};
}

Answer Oracle::AskFiles(Access access, const Path& path) const {
  const FileWall wall = TraitsOf(level_).files;
  if (wall == FileWall::kNone) return AskInterpreter();
  const auto ask = wall == FileWall::kLandlock ? &Oracle::AskLandlock : &Oracle::AskMounts;
  Answer written = (this->*ask)(files_, access, path);
  Answer here = (this->*ask)(present_, access, path);
  if (here.verdict.action == written.verdict.action) return written;
  if (!here.if_present) {
    here.reason += ", since an optional mount's source is absent";
    here.if_present = written.verdict.action;
  }
  return here;
}

// Level `language` has no mounts: a script opens every file or none.
Answer Oracle::AskInterpreter() const {
  const PythonRule* const grant = FirstGrantReachingHost(policy_.python);
  if (grant == nullptr) {
    return {{Action::kDeny}, {}, "at level language the script has nothing that opens a file"};
  }
  return {
      {Action::kAllow},
      grant->origin,
      "at level language " + Quoted(grant->name) + " may reach every file" + NeedsWaiver("mounts")};
}

// The workload sees the host's paths, and the grants of all mounts above a path add up.
Answer Oracle::AskLandlock(const FileView& files, Access access, const Path& path) const {
  const auto is_tmpfs_home = [](const Mount& mount) {
    return mount.kind == MountKind::kTmpfs && mount.target == Path{Path::Base::kHome};
  };
  if (path.base == Path::Base::kHome && std::ranges::any_of(policy_.mounts, is_tmpfs_home)) {
    return {{access == Access::kWrite ? Action::kAllow : Action::kDeny},
            std::ranges::find_if(policy_.mounts, is_tmpfs_home)->origin,
            "at level process HOME is an empty private folder; give the host's path in full"};
  }
  const std::string inside =
      policy_.workdir ? files.Inside(path) : Places::Current().Absolute(path);
  if (IsOpenToProcess(access, inside)) return {{Action::kAllow}, {}, "granted under any policy"};
  Answer answer{{Action::kDeny}, {}, "at level process only the host's mounted paths are granted"};
  for (const auto& [target, entry] : files.entries()) {
    const MountKind kind = entry.mount->kind;
    if (entry.source != target || !IsWithin(inside, target) || kind == MountKind::kSocket ||
        kind == MountKind::kOverlay) {
      continue;
    }
    if ((access == Access::kWrite && kind == MountKind::kRead) ||
        (access == Access::kExecute && kind == MountKind::kDevice)) {
      answer = {{Action::kDeny}, entry.mount->origin, "read-only"};
      continue;
    }
    const bool is_excepted =
        kind != MountKind::kDevice && (!files.DecideOnHost(access, inside).allowed);
    return {{Action::kAllow},
            entry.mount->origin,
            is_excepted ? "level process cannot make an exception inside a mount" +
                              NeedsWaiver("mount-namespace")
                        : "the host's " + Quoted(inside)};
  }
  return answer;
}

Answer Oracle::AskMounts(const FileView& files, Access access, const Path& path) const {
  using Reason = FileDecision::Reason;
  const std::string inside = files.Inside(path);
  const auto [allowed, reason, origin] = files.Decide(access, inside);
  if (TraitsOf(level_).has_own_kernel) {
    for (const Mount& mount : policy_.mounts) {
      if (allowed || mount.kind != MountKind::kDevice ||
          !IsWithin(inside, files.Inside(mount.target))) {
        continue;
      }
      return {{Action::kDeny},
              mount.origin,
              Named(level_) + " cannot open a device of the host" + NeedsWaiver("devices")};
    }
    if (TraitsOf(level_).has_own_sys && IsInOwnSys(files, inside)) {
      return {{access == Access::kRead ? Action::kAllow : Action::kDeny},
              {},
              "gVisor's own, and read-only, if it has such a file"};
    }
    if (allowed && IsWithin(inside, "/proc")) {
      return {{Action::kAllow}, origin, "the guest's own, if its kernel has such a file"};
    }
  } else if (reason == Reason::kBuiltIn && IsHiddenInProc(inside)) {
    return {{Action::kDeny}, {}, "Cordon hides it under any policy"};
  }
  if (reason == Reason::kNotMounted && access == Access::kRead && inside == "/etc/resolv.conf" &&
      !policy_.network.hosts.empty()) {
    return {{Action::kAllow}, {}, "the sandbox's own, which names the gateway"};
  }
  Answer answer{
      {allowed ? Action::kAllow : Action::kDeny}, origin, std::string(ReasonText(reason))};
  if (reason == Reason::kMounted && access != Access::kWrite && IsLeftOutside(files, inside)) {
    answer.verdict = {Action::kDeny};
    answer.reason = "not mounted: an empty tmpfs is in its place";
  } else if (reason == Reason::kMounted) {
    answer.reason = Whose(files, inside);
  }
  if (origin.file.empty() && reason == Reason::kHidden) answer.reason += ", as Cordon's store";
  if (origin.file.empty() && reason == Reason::kProtected)
    answer.reason += ", as Cordon's or a policy's own file";
  if (access == Access::kWrite && (reason == Reason::kHidden || reason == Reason::kProtected)) {
    if (const std::optional<std::string> absent = CoveredButAbsent(files, inside)) {
      // A run does not start if a required `protect` matches nothing.
      const bool stops_run = std::ranges::any_of(policy_.covers, [&](const Cover& cover) {
        return cover.origin == answer.origin && cover.kind == Cover::Kind::kProtect &&
               !cover.optional && cover.pattern.rest.find_first_of("*?[") == std::string::npos;
      });
      // The monitor refuses the name, except in an overlay and in a folder that the workload made.
      const bool holds_by_name =
          files.Providing(inside)->mount->kind == MountKind::kWrite &&
          !IsAbsent(ParentOf(*absent)) &&
          (TraitsOf(level_).has_own_kernel || !GrantOf(policy_.syscalls, "ptrace"));
      if (stops_run || !holds_by_name) {
        answer.reason += " only if it exists at launch, and " + Quoted(*absent) +
                         " is absent now, so " +
                         (stops_run ? "a run is refused" : "a run could create it");
        if (!stops_run) answer.if_present = std::exchange(answer.verdict.action, Action::kAllow);
      }
    }
  }
  if (path.base != Path::Base::kRoot) answer.reason += "; inside it is " + Quoted(inside);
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
    return {
        decision.verdict, {}, "at " + Named(level_) + " Cordon refuses it, whatever the rules say"};
  }
  if (decision.rule != nullptr) return {decision.verdict, decision.rule->origin};
  return {decision.verdict, filter_.rules.fallback.origin,
          IsUnfiltered(policy_.syscalls, level_)
              ? "at level language a policy with no `syscalls` is not filtered"
              : "no rule matches"};
}

}  // namespace cordon::report
