#include "runtime-enforcer/commands/learn/draft.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/kernel_abi.h"
#include "runtime-enforcer/commands/learn/draft_text.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/policy_string.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::learn {
namespace {

using enforcer::PolicyString;

constexpr size_t kSiblingsForFolder = 4;

std::string Who(const Try& attempt) {
  return attempt.program.empty() ? "The command" : Printable(LeafOf(attempt.program));
}

mode_t TypeOf(const std::string& path) {
  struct stat status;
  return ::stat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool IsMadeOf(llvm::StringRef text, llvm::StringRef marks) {
  return !text.empty() &&
         llvm::all_of(text, [&](char c) { return llvm::isAlnum(c) || marks.contains(c); });
}

// Calls that act only on the caller's own process or descriptors.
bool IsHarmless(std::string_view call) {
  constexpr std::array<std::string_view, 5> kCalls = {"cachestat", "get_robust_list", "personality",
                                                      "prctl", "process_mrelease"};
  return llvm::is_contained(kCalls, call) ||
         std::ranges::any_of(std::array{"aio", "numa", "sandbox"}, [&](const char* group) {
           return llvm::is_contained(SyscallGroup(group), call);
         });
}

void AddSyscall(const Try& attempt, Draft& draft) {
  llvm::StringRef line = attempt.fix;
  if (!line.consume_front("to allow it, add to syscalls { }: ") || !IsMadeOf(line, " _=@")) {
    draft.notes.insert(Who(attempt) + " called " + Printable(attempt.target) + "; " +
                       Printable(attempt.fix));
    return;
  }
  Rule rule{Who(attempt) + " calls it."};
  // These calls are granted for one request or one socket family at a time.
  if (attempt.target == "ioctl" || attempt.target.starts_with("socket")) {
    rule.standing = Standing::kToReview;
  } else if (!IsHarmless(attempt.target)) {
    rule = {Who(attempt) + " tried it, and it opens much of the kernel.", Standing::kWithheld};
  }
  draft.syscalls.try_emplace(line.str(), rule);
}

bool IsHostName(llvm::StringRef host) {
  return IsMadeOf(host, "-_.") && host.size() <= 253 && !host.contains("..") &&
         llvm::isAlnum(host.front()) && llvm::isAlpha(host.substr(host.rfind('.') + 1).str()[0]) &&
         host != "localhost";
}

// The gateway's advice knows what a request's path does not tell: its refs or its tool, and the
// `until read` of the block that refused it.
std::optional<std::string> AdvisedRule(const Try& attempt) {
  llvm::StringRef text = attempt.fix;
  if (!text.consume_front("to allow it: network { ") || !text.consume_back(" }") ||
      !llvm::all_of(text, llvm::isPrint)) {
    return std::nullopt;
  }
  return text.str();
}

void AddOperation(const Try& attempt, Draft& draft) {
  const std::optional<std::string> line = AdvisedRule(attempt);
  if (!line) {
    draft.notes.insert(Who(attempt) + " sent " + Quoted(attempt.target) +
                       " a request that no rule can spell");
  } else if (LacksBranch(*line)) {
    draft.network.try_emplace(
        *line, Rule{Who(attempt) + " pushes there; name its branches.", Standing::kWithheld});
  } else {
    draft.network.try_emplace(*line, Rule{Who(attempt) + " sends it.", Standing::kToReview});
  }
}

void AddTool(const Try& attempt, Draft& draft) {
  if (!attempt.fix.empty() && IsMadeOf(attempt.operation, "-_./:")) {
    draft.tools.try_emplace("tool \"" + attempt.operation + '"',
                            Rule{"The client calls it.", Standing::kToReview});
  } else {
    draft.notes.insert("The client called the tool " + Quoted(attempt.operation) + ", refused by " +
                       Printable(attempt.rule));
  }
}

void AddHost(const Try& attempt, Draft& draft) {
  const llvm::StringRef host = llvm::StringRef(attempt.target).rsplit(':').first;
  const std::string what = Who(attempt) + " tried " + Quoted(attempt.target);
  const bool by_omission = attempt.reason == "default" || attempt.reason == "no-line";
  if ((!by_omission && attempt.reason != "not-public") || !IsMadeOf(attempt.target, "-_.:[]")) {
    draft.notes.insert(what + ", refused by " + Printable(attempt.rule) + " (" +
                       Printable(attempt.reason) + ")");
    return;
  }
  std::string line = "allow \"" + attempt.target + "\"";
  Rule rule{Who(attempt) + " connects to it.", Standing::kToReview};
  if (attempt.kind == "dns") rule.why = Who(attempt) + " looks it up; this is ports 80 and 443.";
  if (!by_omission) {
    line += " private";
    rule = {"It is not a public address.", Standing::kWithheld};
  } else if (!IsHostName(host)) {
    rule = {Who(attempt) + " tried it, and it is not a public name.", Standing::kWithheld};
  } else if (!attempt.operation.empty() ||
             attempt.fix.find("\" until read \"") != std::string::npos) {
    return AddOperation(attempt, draft);
  } else if (attempt.kind == "http") {
    const std::optional<std::string> path = PolicyString(attempt.path);
    if (!path || !IsMadeOf(attempt.method, "") || !attempt.path.starts_with('/')) {
      draft.notes.insert(what + " with a request that no rule can spell");
      return;
    }
    line += " { " + attempt.method + " " + *path + " }";
    rule.why = Who(attempt) + " sends it.";
  }
  draft.network.try_emplace(line, rule);
}

bool Includes(const std::pair<const std::string, MountRule>& outer, const std::string& target,
              const MountRule& inner) {
  const MountRule& rule = outer.second;
  return IsWithin(target, outer.first) && rule.standing <= inner.standing &&
         enforcer::Rebase(target, outer.first, rule.source) == inner.source &&
         (rule.verb == inner.verb ||
          (rule.verb == "write" && rule.is_readable && inner.verb == "read"));
}

void Put(const std::string& target, const MountRule& rule, Draft& draft) {
  if (!PolicyString(target) || !PolicyString(rule.source)) {
    draft.notes.insert("No rule can spell " + Quoted(target) + "; mount a folder above it");
    return;
  }
  const auto includes = [&](const auto& outer) { return Includes(outer, target, rule); };
  if (std::ranges::any_of(draft.mounts, includes)) return;
  const auto same = draft.mounts.find(target);
  if (same != draft.mounts.end() &&
      (same->second.standing < rule.standing || rule.verb == "read")) {
    if (same->second.standing < rule.standing)
      draft.notes.insert(rule.verb + " " + Quoted(target) + ": " + rule.why);
    return;
  }
  std::erase_if(draft.mounts, [&](const auto& inner) {
    return Includes({target, rule}, inner.first, inner.second);
  });
  draft.mounts[target] = rule;
}

// "/opt/tool" for "/opt/tool/lib/x.so": a package's folder is granted whole.
std::string PackageOf(const std::string& path) {
  if (!IsWithin(path, "/opt") && !IsWithin(path, "/etc")) return path;
  return path.substr(0, path.find('/', std::string_view("/opt/").size()));
}

}  // namespace

void Drafter::AddRead(const Try& attempt, Draft& draft) {
  std::string path = attempt.host_path;
  MountRule rule{{Who(attempt) + (attempt.access == "execute" ? " runs it." : " reads it.")},
                 "read"};
  if (const std::string package = PackageOf(path); exposure_.IsPublic(package)) {
    path = package;
  } else if (exposure_.IsBroad(path) || IsWithin(path, "/proc") || IsWithin(path, "/dev")) {
    rule.why = Who(attempt) + " looked at it, and it holds much else.";
    rule.standing = Standing::kWithheld;
  } else if (!named_(path) && !exposure_.IsPublic(path)) {
    rule.standing = Standing::kToReview;
  }
  rule.source = path;
  Put(path, rule, draft);
}

void Drafter::AddWrite(const Try& attempt, const std::string& source, const std::string& target,
                       Draft& draft) {
  MountRule rule{{Who(attempt) + " writes there."}, "write", source};
  if (exposure_.IsBroad(source) || Exposure::IsSystem(source) ||
      (::access(source.c_str(), W_OK) != 0 && errno != ENOENT)) {
    rule.why = Who(attempt) + " tried to write there, which would change the host itself.";
    rule.standing = Standing::kWithheld;
  } else if (source == target && exposure_.IsHomeSetting(source)) {
    if (TypeOf(source) != S_IFDIR)
      return AddWrite(attempt, ParentOf(source), ParentOf(source), draft);
    rule = {{Who(attempt) + " writes there; yours stays as it is."}, "tmpfs", source};
  } else {
    rule.is_readable = named_(source) || exposure_.IsPublic(source);
    // The rule is harmless during learning, but not afterwards.
    if (!named_(source) && !named_(attempt.target)) rule.why.insert(0, kCheckThis);
  }
  Put(target, rule, draft);
}

void Drafter::AddFile(const Try& attempt, const Tries& tries, Draft& draft) {
  const std::string what =
      Who(attempt) + " tried to " + Printable(attempt.access) + " " + Quoted(attempt.target);
  if (exposure_.IsSecret(attempt.target) ||
      (!attempt.host_path.empty() && exposure_.IsSecret(attempt.host_path))) {
    draft.notes.insert(what + ", which may hold credentials");
    return;
  }
  if (attempt.reason == "not-mounted" && attempt.host_path.starts_with('/')) {
    const mode_t type = TypeOf(attempt.host_path);
    if (type != 0 && type != S_IFDIR && type != S_IFREG) {
      Put(attempt.target,
          {{Who(attempt) + " tried it, and it leads out of the sandbox.", Standing::kWithheld},
           type == S_IFSOCK ? "socket" : "device",
           attempt.host_path},
          draft);
      return;
    }
    return attempt.access == "write"
               ? AddWrite(attempt, attempt.host_path, attempt.host_path, draft)
               : AddRead(attempt, draft);
  }
  const audit::MountFacts* holder = nullptr;
  for (const audit::MountFacts& mount : tries.mounts) {
    if (mount.kind == "read" && mount.rule == attempt.rule &&
        IsWithin(attempt.target, mount.target))
      holder = &mount;
  }
  if (attempt.reason != "read-only" || holder == nullptr) {
    draft.notes.insert(what + ", which is " + Printable(attempt.reason) + " by " +
                       Printable(attempt.rule));
    return;
  }
  // Most programs replace a file, which needs write access to its folder.
  const std::string target =
      attempt.target == holder->target ? attempt.target : ParentOf(attempt.target);
  AddWrite(attempt, enforcer::Rebase(target, holder->target, holder->source), target, draft);
}

void Drafter::GatherSiblings(Draft& draft) {
  std::map<std::string, std::vector<MountRule>> by_folder;
  for (const auto& [target, rule] : draft.mounts) {
    if (rule.verb == "read" && rule.source == target && rule.standing != Standing::kWithheld)
      by_folder[ParentOf(target)].push_back(rule);
  }
  for (const auto& [folder, rules] : by_folder) {
    if (rules.size() < kSiblingsForFolder || exposure_.IsBroad(folder)) continue;
    MountRule rule = rules.front();
    rule.source = folder;
    rule.standing = exposure_.IsPublic(folder) ? Standing::kSafe : Standing::kToReview;
    const auto is_as_bold = [&](const MountRule& each) { return each.standing >= rule.standing; };
    if (std::ranges::all_of(rules, is_as_bold)) Put(folder, rule, draft);
  }
}

void Drafter::AddRefusals(const Tries& tries, Draft& draft) {
  for (const Try& attempt : tries.refused) {
    if (attempt.kind == "syscall") AddSyscall(attempt, draft);
    if (attempt.kind == "file" && attempt.target.starts_with('/')) AddFile(attempt, tries, draft);
    if (attempt.kind == "dns" || attempt.kind == "connect" || attempt.kind == "http")
      AddHost(attempt, draft);
    if (attempt.kind == "tool") AddTool(attempt, draft);
  }
  GatherSiblings(draft);
  if (tries.is_cut) draft.notes.insert("The run was refused more than is drafted here");
}

void Drafter::AddProbes(const Tries& tries, Draft& draft) {
  for (const Try& attempt : tries.probed) {
    if (attempt.access != "write" && !exposure_.IsSecret(attempt.host_path) &&
        exposure_.IsPublic(attempt.host_path)) {
      AddRead(attempt, draft);
    }
  }
  GatherSiblings(draft);
}

void Drafter::AddConnections(const Tries& tries, Draft& draft) {
  for (const Try& attempt : tries.connected) {
    if (IsMadeOf(attempt.target, "-_.:[]"))
      draft.network["allow \"" + attempt.target + "\""] = {Who(attempt) + " connects to it."};
  }
}

}  // namespace cordon::learn
