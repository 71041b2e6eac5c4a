#include "runtime-enforcer/sandbox/view_glob.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "compiler/policy/glob.h"
#include "runtime-enforcer/os/pending_signal.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;
using Links = std::vector<std::string>;
using State = PatternTrie::State;

// The standard library's `**` is for the policy's own files. It would otherwise search /usr at
// each start, and protect what is read-only already.
enum PatternGroup : uint32_t { kSearchesAll, kSparingHide, kSparingProtect };

// With more names than this to try in one folder, listing it is cheaper.
constexpr size_t kMostNamesToTry = 64;

llvm::Expected<PathGlob> Parse(const Path& written, const Host& host) {
  CORDON_ASSIGN(const std::string base, host.Inside({written.base, ""}));
  std::optional<PathGlob> names = ParsePathGlob(EscapeGlob(base) + "/" + written.rest);
  CORDON_CHECK(names.has_value(), "the pattern was checked");
  // A last `**` is all that the folder holds, which covering the folder itself does best.
  while (!names->empty() && names->back().IsAnyDepth()) names->pop_back();
  return std::move(*names);
}

bool IsAbsence(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

llvm::Error RefuseIfInterrupted() {
  const std::optional<int> signal = PendingEndSignal();
  if (!signal) return llvm::Error::success();
  return MakeError("the search for what to hide and protect was ended by signal " +
                   std::to_string(*signal) + ", and nothing was run");
}

}  // namespace

class ViewSearch::Expansion {
 public:
  Expansion(const ViewSearch& search, const SearchOptions& options)
      : search_(search), trie_(search.trie_), steps_(search.steps_), options_(options) {}

  // `place.folder` is real and exists, though it may be a file. `provider` is null where a mount
  // may be at or beneath it.
  llvm::Error Visit(SearchPlace place, const MountStep* provider) {
    if (options_.heeds_signals && ++visits_ % 256 == 0) CORDON_TRY(RefuseIfInterrupted());
    const std::string& path = place.folder.real;
    const bool near_mounts = provider == nullptr;
    if (near_mounts) {
      provider = &Providing(steps_, path);
      place.terrain = Terrain::kProject;
      for (const std::string_view name :
           PathNames(std::string_view(path).substr(provider->target.size()))) {
        place.terrain = Enter(place.terrain, name);
      }
    }
    State searching;
    for (const PatternTrie::NodeId node : place.state) {
      for (const uint32_t rule : trie_[node].ending) CORDON_TRY(Found({rule, place.folder}));
      if (!trie_[node].going_on.empty() && !search_.Spares(node, *provider, place.terrain))
        searching.push_back(node);
    }
    Entries entries;
    bool listed = false;
    if (!searching.empty() && provider->ShowsHostFiles()) {
      CORDON_ASSIGN(listed, ListHostFiles(place, searching, *provider, entries));
    }
    if (near_mounts) AddMounts(path, entries);
    // A file system that ignores case finds these under another spelling than it lists.
    for (const PatternTrie::NodeId node : searching) {
      if (trie_[node].loops || (listed && trie_[node].literals.size() > kMostNamesToTry)) continue;
      for (const auto& [name, child] : trie_[node].literals) entries.try_emplace(name);
    }
    for (const auto& [name, entry] : entries) {
      CORDON_TRY(Descend(place, entry.is_mounted ? place.state : searching, name,
                         entry.is_real_folder, entry.is_mounted ? nullptr : provider));
    }
    return llvm::Error::success();
  }

  llvm::Error Descend(const SearchPlace& from, const State& state, const std::string& name,
                      bool is_real_folder, const MountStep* provider) {
    State next = trie_.Step(state, name, is_real_folder);
    if (next.empty()) return llvm::Error::success();
    if (!is_real_folder) return Follow(from, name, std::move(next));
    return Visit({{ChildOf(from.folder.real, name), from.folder.links},
                  std::move(next),
                  Enter(from.terrain, name)},
                 provider);
  }

  // In the order of the rules, so that the first to match a file names its cover.
  std::vector<SearchHit> TakeHits() {
    std::ranges::stable_sort(hits_, {}, &SearchHit::rule);
    return std::move(hits_);
  }

 private:
  struct Entry {
    bool is_real_folder = false;
    bool is_mounted = false;  // A mount of the policy is there or beneath.
  };
  using Entries = std::map<std::string, Entry>;

  // Says whether it did list the folder.
  llvm::Expected<bool> ListHostFiles(const SearchPlace& place, const State& searching,
                                     const MountStep& provider, Entries& entries) {
    const std::string on_host = Rebase(place.folder.real, provider.target, provider.source);
    if (options_.on_folder) options_.on_folder({place.folder, searching, place.terrain}, on_host);
    const auto needs_listing = [&](PatternTrie::NodeId node) {
      return trie_[node].NeedsListing() || trie_[node].literals.size() > kMostNamesToTry;
    };
    if (std::ranges::none_of(searching, needs_listing)) return false;
    llvm::Expected<std::vector<FolderEntry>> listed = ListFolder(on_host);
    if (!listed) {
      if (!IsAbsence(ErrnoOf(listed.takeError()))) CORDON_TRY(Closed(place, searching));
      return false;
    }
    for (FolderEntry& entry : *listed) {
      if (entry.type == DT_DIR || !trie_.Step(searching, entry.name, false).empty())
        entries.emplace_hint(entries.end(), std::move(entry.name), Entry{entry.type == DT_DIR});
    }
    return true;
  }

  // The workload may own a folder that we cannot list, and could open it up. So all of it matches.
  llvm::Error Closed(const SearchPlace& place, const State& searching) {
    for (const PatternTrie::NodeId id : searching) {
      const PatternTrie::Node& node = trie_[id];
      if (node.loops) CORDON_TRY(FoundAll(id, place.folder));
      for (const auto& [text, child] : node.wildcards) {
        if (!node.loops) CORDON_TRY(FoundAll(child, place.folder));
      }
    }
    return llvm::Error::success();
  }

  llvm::Error FoundAll(PatternTrie::NodeId node, const WalkedPath& folder) {
    for (const uint32_t rule : trie_[node].ending) CORDON_TRY(Found({rule, folder, true}));
    for (const uint32_t rule : trie_[node].going_on) CORDON_TRY(Found({rule, folder, true}));
    return llvm::Error::success();
  }

  // To an entry that may be a link, or absent.
  llvm::Error Follow(const SearchPlace& from, const std::string& name, State next) {
    const std::string& folder = from.folder.real;
    const std::string path = ChildOf(folder, name);
    Links links = from.folder.links;
    std::string failed_at;
    llvm::Expected<WalkedPath> walked = Walk(path, [&](const std::string& inside) {
      using Text = llvm::Expected<std::optional<std::string>>;
      Text text = IsWithin(folder, inside) ? Text(std::nullopt) : ReadLinkInView(inside);
      if (text && *text) links.push_back(inside);
      if (!text) failed_at = inside;
      return text;
    });
    if (walked) return Visit({{walked->real, std::move(links)}, std::move(next)}, nullptr);
    const int error = ErrnoOf(walked.takeError());
    const bool dangles = links.size() > from.folder.links.size();
    if (!IsAbsence(error) && error != EACCES && error != ENAMETOOLONG)
      return SysError("find", path, error);
    for (const PatternTrie::NodeId node : next) {
      if (!IsAbsence(error)) {
        // As with a folder that cannot be listed. A `**` has its rules from the name before it.
        if (!trie_[node].loops) CORDON_TRY(FoundAll(node, {ParentOf(failed_at), links}));
      } else if (dangles) {
        for (const uint32_t rule : trie_[node].ending) CORDON_TRY(Found({rule, {"", links}}));
      }
    }
    return error == ENOTDIR && !dangles ? FileInTheWay(from, name) : llvm::Error::success();
  }

  // A file stands where the pattern has a folder, as .git does in a worktree. Were it left
  // unprotected, it could be pointed at, or replaced by, a folder of the workload's own.
  llvm::Error FileInTheWay(const SearchPlace& file, const std::string& name) {
    // Some caches hold an empty .git, which stops git from looking further up and names nothing.
    const std::optional<std::string> on_host = HostPathOf(steps_, file.folder.real);
    struct stat status;
    const bool is_empty = on_host && ::lstat(on_host->c_str(), &status) == 0 &&
                          S_ISREG(status.st_mode) && status.st_size == 0;
    for (const PatternTrie::NodeId id : file.state) {
      const PatternTrie::Node& node = trie_[id];
      const auto edge = node.literals.find(name);
      if (!node.follows_name || edge == node.literals.end()) continue;
      if (is_empty && node.group == kSparingProtect && file.folder.real.ends_with("/.git"))
        continue;
      for (const auto* const rules : {&trie_[edge->second].ending, &trie_[edge->second].going_on}) {
        for (const uint32_t rule : *rules) {
          const Cover& cover = search_.rules_[rule];
          if (cover.kind == Cover::Kind::kProtect && cover.optional)
            CORDON_TRY(Found({rule, file.folder}));
        }
      }
    }
    return llvm::Error::success();
  }

  llvm::Error Found(SearchHit hit) {
    if (++counts_[hit.rule] > kMaxCoverMatches) {
      return enforcer::At(
          search_.rules_[hit.rule].origin,
          MakeError("the pattern matches more than " + std::to_string(kMaxCoverMatches) +
                    " paths; name their folders instead"));
    }
    hits_.push_back(std::move(hit));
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

  void AddMounts(const std::string& folder, Entries& entries) const {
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

  const ViewSearch& search_;
  const PatternTrie& trie_;
  const std::vector<MountStep>& steps_;
  const SearchOptions& options_;
  std::vector<SearchHit> hits_;
  std::map<size_t, size_t> counts_;
  uint64_t visits_ = 0;
};

llvm::Expected<ViewSearch> ViewSearch::Make(std::vector<Cover> rules, const Host& host,
                                            std::vector<MountStep> steps) {
  ViewSearch search;
  for (const Cover& rule : rules) {
    llvm::Expected<PathGlob> glob = Parse(rule.pattern, host);
    if (!glob) return At(rule.origin, glob.takeError());
    const auto deep = std::find_if(glob->rbegin(), glob->rend(),
                                   [](const NameGlob& name) { return name.IsAnyDepth(); });
    PatternGroup group = kSearchesAll;
    if (deep != glob->rend() && IsBuiltIn(rule.origin))
      group = rule.kind == Cover::Kind::kHide ? kSparingHide : kSparingProtect;
    search.trie_.Add(*glob, search.tails_.size(), group);
    search.tails_.emplace_back();
    if (deep != glob->rend()) search.tails_.back() = deep - glob->rbegin();
  }
  search.rules_ = std::move(rules);
  search.steps_ = std::move(steps);
  return search;
}

bool ViewSearch::Spares(PatternTrie::NodeId node, const MountStep& provider,
                        Terrain terrain) const {
  const uint32_t group = trie_[node].group;
  return group != kSearchesAll &&
         (terrain == Terrain::kSpared || provider.is_kept ||
          (!provider.writable && (group == kSparingProtect || provider.IsSystem())));
}

llvm::Expected<std::vector<SearchHit>> ViewSearch::Everywhere(const SearchOptions& options) const {
  Expansion expansion(*this, options);
  CORDON_TRY(expansion.Visit({{"/", {}}, trie_.Start()}, nullptr));
  return expansion.TakeHits();
}

llvm::Expected<std::vector<SearchHit>> ViewSearch::Beneath(const SearchPlace& place,
                                                           const std::string& name,
                                                           const SearchOptions& options) const {
  const std::optional<std::string> on_host = HostPathOf(steps_, ChildOf(place.folder.real, name));
  struct stat status;
  const bool is_folder =
      on_host && ::lstat(on_host->c_str(), &status) == 0 && S_ISDIR(status.st_mode);
  Expansion expansion(*this, options);
  CORDON_TRY(expansion.Descend(place, place.state, name, is_folder, nullptr));
  return expansion.TakeHits();
}

bool ViewSearch::GoesOn(const SearchPlace& place, std::string_view name, bool is_folder) const {
  return !trie_.Step(place.state, name, is_folder).empty();
}

bool ViewSearch::Names(const SearchPlace& place) const {
  return std::ranges::any_of(place.state, [&](PatternTrie::NodeId node) {
    return trie_[node].follows_name && trie_[node].group != kSparingProtect;
  });
}

NameMatch ViewSearch::Match(std::string_view path, const MountStep& provider) const {
  NameMatch match;
  State state = trie_.Start();
  Terrain terrain = Terrain::kProject;
  for (size_t end = 0; end + 1 < path.size() && !state.empty();) {
    const size_t start = end + 1;
    end = std::min(path.find('/', start), path.size());
    const std::string_view name = path.substr(start, end - start);
    if (end > provider.target.size()) terrain = Enter(terrain, name);
    state = trie_.Step(state, name, /*is_real_folder=*/true);
    for (const PatternTrie::NodeId node : state) {
      if (trie_[node].loops || Spares(node, provider, terrain)) continue;
      match.leads_on |= end == path.size() && !trie_[node].going_on.empty();
      for (const uint32_t rule : trie_[node].ending) {
        match.by_policy |= !IsBuiltIn(rules_[rule].origin);
        if (match.rule != nullptr &&
            (match.path.size() == end ? !IsStronger(rules_[rule], *match.rule)
                                      : IsStronger(*match.rule, rules_[rule]))) {
          continue;
        }
        match.rule = &rules_[rule];
        match.path = path.substr(0, end);
        match.anchor = tails_[rule] ? match.path : "";
        for (size_t left = tails_[rule].value_or(0); left > 0; --left)
          match.anchor = ParentOf(match.anchor);
      }
    }
  }
  return match;
}

bool IsStronger(const Cover& a, const Cover& b) {
  return std::pair(a.kind, IsBuiltIn(a.origin)) < std::pair(b.kind, IsBuiltIn(b.origin));
}

std::optional<std::string> HostPathOf(const std::vector<MountStep>& steps,
                                      const std::string& inside) {
  const MountStep& step = Providing(steps, inside);
  if (!step.ShowsHostFiles()) return std::nullopt;
  return Rebase(inside, step.target, step.source);
}

llvm::Expected<std::vector<SearchHit>> ExpandInView(const std::vector<Cover>& rules,
                                                    const Host& host,
                                                    const std::vector<MountStep>& steps) {
  CORDON_ASSIGN(const ViewSearch search, ViewSearch::Make(rules, host, steps));
  return search.Everywhere();
}

}  // namespace cordon::enforcer
