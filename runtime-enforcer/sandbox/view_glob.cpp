#include "runtime-enforcer/sandbox/view_glob.h"

#include <dirent.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/policy/glob.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/sandbox/host_tree.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;
using Links = std::vector<std::string>;

struct Component {
  bool IsLiteral() const { return literal.has_value(); }

  NameGlob glob;
  std::optional<std::string> literal;
  bool any_depth = false;
};
using Pattern = std::vector<Component>;

llvm::Expected<Pattern> Parse(const Path& written, const Host& host) {
  CORDON_ASSIGN(const std::string base, host.Inside({written.base, ""}));
  const std::optional<PathGlob> names = ParsePathGlob(EscapeGlob(base) + "/" + written.rest);
  CORDON_CHECK(names.has_value(), "the pattern was checked");
  Pattern pattern;
  for (const NameGlob& name : *names) {
    if (name.IsAnyDepth() && !pattern.empty() && pattern.back().any_depth) continue;
    pattern.push_back({name, name.Literal(), name.IsAnyDepth()});
  }
  // A last `**` is all that the folder holds, which covering the folder itself does best.
  if (!pattern.empty() && pattern.back().any_depth) pattern.pop_back();
  return pattern;
}

// A pattern, and how many of its components the path so far has matched.
struct Progress {
  size_t rule = 0;
  size_t place = 0;
  auto operator<=>(const Progress&) const = default;
};
using Frontier = std::set<Progress>;

bool IsAbsence(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

class Expansion {
 public:
  Expansion(const std::vector<Cover>& rules, std::vector<Pattern> patterns,
            const std::vector<MountStep>& steps)
      : rules_(rules), patterns_(std::move(patterns)), steps_(steps), matches_(rules.size()) {}

  llvm::Expected<std::vector<Matches>> Run() {
    Frontier all;
    for (size_t rule = 0; rule < rules_.size(); ++rule) all.insert({rule, 0});
    CORDON_TRY(Visit("/", {}, all));
    return std::move(matches_);
  }

 private:
  struct Entry {
    bool is_real_folder = false;
    bool is_mounted = false;  // A mount of the policy is there or beneath.
  };
  using Entries = std::map<std::string, Entry>;

  const Pattern& Parts(Progress at) const { return patterns_[at.rule]; }
  const Component& Next(Progress at) const { return Parts(at)[at.place]; }
  bool IsWhole(Progress at) const { return at.place == Parts(at).size(); }
  bool FollowsAnyDepth(Progress at) const {
    return at.place > 0 && Parts(at)[at.place - 1].any_depth;
  }
  bool FollowsName(Progress at) const {
    return at.place == 0 || Parts(at)[at.place - 1].IsLiteral();
  }

  // The standard library's `**` is for the policy's own files. It would otherwise search /usr at
  // each start, and protect what is read-only already.
  bool Skips(Progress at, const MountStep& provider) const {
    const Cover& rule = rules_[at.rule];
    return IsBuiltIn(rule.origin) && (Next(at).any_depth || FollowsAnyDepth(at)) &&
           (provider.is_kept ||
            (!provider.writable && (rule.kind == Cover::Kind::kProtect || provider.IsSystem())));
  }

  // `path` is real, exists, and was reached through `links`.
  llvm::Error Visit(const std::string& path, const Links& links, const Frontier& arrived) {
    Frontier frontier;
    for (const Progress at : arrived) {
      if (IsWhole(at)) {
        CORDON_TRY(Found(at, {path, links}));
        continue;
      }
      frontier.insert(at);
      if (Next(at).any_depth) frontier.insert({at.rule, at.place + 1});
    }
    if (frontier.empty()) return llvm::Error::success();

    const MountStep& provider = Providing(steps_, path);
    const auto searches = [&](Progress at) {
      return !Next(at).IsLiteral() && !Skips(at, provider);
    };
    Entries entries;
    // The workload may own a folder that we cannot list, and could open it up. So all of it
    // matches.
    if (std::ranges::any_of(frontier, searches) && !ListHostFiles(path, entries)) {
      for (const Progress at : frontier) {
        if (searches(at)) CORDON_TRY(Found(at, {path, links}));
      }
    }
    ListMounts(path, entries);

    struct Child {
      Frontier frontier;
      bool is_real_folder = false;
    };
    std::map<std::string, Child> children;
    for (const Progress at : frontier) {
      const Component& next = Next(at);
      const bool skips = Skips(at, provider);
      const auto advance = [&](const std::string& name, const Entry& entry) {
        if (skips && !entry.is_mounted) return;
        Child& child = children[name];
        child.frontier.insert({at.rule, at.place + (next.any_depth ? 0 : 1)});
        child.is_real_folder |= entry.is_real_folder;
      };
      if (!next.IsLiteral()) {
        for (const auto& [name, entry] : entries) {
          if (next.any_depth ? entry.is_real_folder : next.glob.Matches(name)) advance(name, entry);
        }
      } else if (const auto entry = entries.find(*next.literal); entry != entries.end()) {
        advance(entry->first, entry->second);
      } else if (!FollowsAnyDepth(at)) {
        advance(*next.literal, {});
      }
    }
    entries.clear();
    for (const auto& [name, child] : children) {
      CORDON_TRY(child.is_real_folder ? Visit(ChildOf(path, name), links, child.frontier)
                                      : Step(path, name, links, child.frontier));
    }
    return llvm::Error::success();
  }

  // To an entry that may be a link, or absent.
  llvm::Error Step(const std::string& folder, const std::string& name, Links links,
                   const Frontier& frontier) {
    const std::string path = ChildOf(folder, name);
    const size_t earlier_links = links.size();
    std::string failed_at;
    llvm::Expected<WalkedPath> walked = Walk(path, [&](const std::string& inside) {
      using Text = llvm::Expected<std::optional<std::string>>;
      Text text = IsWithin(folder, inside) ? Text(std::nullopt) : ReadLinkInView(inside);
      if (text && *text) links.push_back(inside);
      if (!text) failed_at = inside;
      return text;
    });
    if (walked) return Visit(walked->real, links, frontier);
    const int error = ErrnoOf(walked.takeError());
    const bool dangles = links.size() > earlier_links;
    for (const Progress at : frontier) {
      if (!IsAbsence(error)) {
        // As with a folder that cannot be listed.
        if (error != EACCES && error != ENAMETOOLONG)
          return At(rules_[at.rule].origin, SysError("find", path, error));
        CORDON_TRY(Found(at, {ParentOf(failed_at), links}));
      } else if (dangles && IsWhole(at)) {
        CORDON_TRY(Found(at, {"", links}));
        if (!failed_at.empty()) matches_[at.rule].absent.push_back(failed_at);
      } else {
        CORDON_TRY(Missing({at.rule, at.place - 1}, {folder, links}, error));
      }
    }
    return llvm::Error::success();
  }

  llvm::Error Missing(Progress at, const WalkedPath& folder, int error) {
    const Cover& rule = rules_[at.rule];
    if (rule.kind != Cover::Kind::kProtect || !rule.optional || !FollowsName(at))
      return llvm::Error::success();
    // A file stands where the pattern has a folder, as .git does in a worktree. Were it left
    // unprotected, it could be pointed at, or replaced by, a folder of the workload's own.
    if (error == ENOTDIR) return Found(at, folder);
    std::string path = folder.real;
    for (; !IsWhole(at); ++at.place) {
      if (!Next(at).IsLiteral()) return llvm::Error::success();
      path = ChildOf(path, *Next(at).literal);
    }
    std::vector<std::string>& absent = matches_[at.rule].absent;
    if (absent.size() < kMaxCoverMatches) absent.push_back(std::move(path));
    return llvm::Error::success();
  }

  llvm::Error Found(Progress at, WalkedPath path) {
    std::vector<WalkedPath>& found = matches_[at.rule].found;
    if (found.size() == kMaxCoverMatches) {
      return At(rules_[at.rule].origin,
                MakeError("the pattern matches more than " + std::to_string(kMaxCoverMatches) +
                          " paths; name their folders instead"));
    }
    found.push_back(std::move(path));
    return llvm::Error::success();
  }

  llvm::Expected<std::optional<std::string>> ReadLinkInView(const std::string& inside) const {
    const MountStep& step = Providing(steps_, inside);
    if (step.kind == Kind::kSymlink && step.target == inside) return step.source;
    const auto leads_to = [&](const MountStep& other) { return IsWithin(other.target, inside); };
    if (step.kind == Kind::kProc || std::ranges::any_of(steps_, leads_to)) return std::nullopt;
    if (step.ShowsHostFiles()) return ReadLink(Rebase(inside, step.target, step.source));
    return SysError("find", inside, ENOENT);
  }

  // False if the host refuses.
  bool ListHostFiles(const std::string& folder, Entries& entries) const {
    const std::optional<std::string> on_host = HostPathOf(steps_, folder);
    if (!on_host) return true;
    llvm::Expected<std::vector<FolderEntry>> listed = ListFolder(*on_host);
    if (!listed) return IsAbsence(ErrnoOf(listed.takeError()));
    for (FolderEntry& entry : *listed)
      entries.emplace_hint(entries.end(), std::move(entry.name), Entry{entry.type == DT_DIR});
    return true;
  }

  void ListMounts(const std::string& folder, Entries& entries) const {
    for (const MountStep& step : steps_) {
      if (step.target == folder || !IsWithin(step.target, folder)) continue;
      const std::string rest = Rebase(step.target, folder, "/").substr(1);
      const size_t slash = rest.find('/');
      // What Cordon adds by itself, such as /proc, holds none of the user's files.
      if (step.origin.file.empty()) {
        if (slash == std::string::npos) entries.erase(rest);
        continue;
      }
      entries[rest.substr(0, slash)] = {
          slash != std::string::npos || (step.is_folder && step.kind != Kind::kSymlink), true};
    }
  }

  const std::vector<Cover>& rules_;
  const std::vector<Pattern> patterns_;
  const std::vector<MountStep>& steps_;
  std::vector<Matches> matches_;
};

}  // namespace

std::optional<std::string> HostPathOf(const std::vector<MountStep>& steps,
                                      const std::string& inside) {
  const MountStep& step = Providing(steps, inside);
  if (!step.ShowsHostFiles()) return std::nullopt;
  return Rebase(inside, step.target, step.source);
}

llvm::Expected<std::vector<Matches>> ExpandInView(const std::vector<Cover>& rules, const Host& host,
                                                  const std::vector<MountStep>& steps) {
  std::vector<Pattern> patterns;
  for (const Cover& rule : rules) {
    llvm::Expected<Pattern> pattern = Parse(rule.pattern, host);
    if (!pattern) return At(rule.origin, pattern.takeError());
    patterns.push_back(std::move(*pattern));
  }
  return Expansion(rules, std::move(patterns), steps).Run();
}

}  // namespace cordon::enforcer
