#include "runtime-enforcer/commands/changes/git_files.h"

#include <algorithm>
#include <set>

#include <llvm/ADT/STLExtras.h>

#include "audit/store/layout.h"
#include "runtime-enforcer/commands/changes/git_folder.h"
#include "runtime-enforcer/monitor/covers/git_safety.h"
#include "runtime-enforcer/services/overlay/kept_runs.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

constexpr size_t kMaxGitConfigBytes = 1 << 20;

std::vector<std::string> ValuesOf(const GitSettings& settings, const std::string& key) {
  std::vector<std::string> values;
  for (const GitSetting& setting : settings) {
    if (setting.key == key) values.push_back(setting.value.value_or("true"));
  }
  return values;
}

// Makes the changes from `base` to `runs` in the text `hosts`.
llvm::Expected<std::string> MergeSettings(const ChangeSet& set, const std::string& base,
                                          const std::string& hosts, const std::string& runs) {
  if (hosts == base) return runs;
  CORDON_ASSIGN(const GitSettings before, ParseGitConfig(base));
  CORDON_ASSIGN(const GitSettings ours, ParseGitConfig(hosts));
  CORDON_ASSIGN(GitSettings theirs, ParseGitConfig(runs));
  CORDON_ASSIGN(const WorkFolder work, WorkFolder::Make(ParentOf(set.folder)));
  const std::string draft = ChildOf(work.folder.path(), "config");
  CORDON_TRY(ReplaceFile(draft, hosts, audit::kFileMode));
  GitSettings all = theirs;
  all.insert(all.end(), before.begin(), before.end());
  const Git git = Git::For("/dev/null");
  std::set<std::string> seen;
  for (const GitSetting& setting : all) {
    const std::string& key = setting.key;
    if (!seen.insert(key).second) continue;
    const std::vector<std::string> old = ValuesOf(before, key);
    const std::vector<std::string> now = ValuesOf(ours, key);
    const std::vector<std::string> wanted = ValuesOf(theirs, key);
    if (wanted == old || wanted == now) continue;
    if (now != old) return MakeError("the host has changed " + Printable(key) + " too");
    if (!now.empty())
      CORDON_TRY(git.Run({"config", "--file", draft, "--unset-all", "--", key}).takeError());
    for (const std::string& value : wanted)
      CORDON_TRY(git.Run({"config", "--file", draft, "--add", "--", key, value}).takeError());
  }
  return ReadContent(draft, kMaxGitConfigBytes);
}

// Nothing if the file no longer has the content that `state` describes.
std::optional<std::string> GitFileText(const std::string& file, const FileState& state) {
  if (!state.exists()) return "";
  std::optional<std::string> text = ToOptional(ReadContent(file, kMaxGitConfigBytes));
  return text && Sha256Hex(*text) == state.digest ? text : std::nullopt;
}

void ReviewConfig(const ChangeSet& set, const enforcer::GitSafety& safety, Reviewed& item) {
  const std::optional<std::string> hosts = GitFileText(item.path(), item.now);
  const std::optional<std::string> runs = GitFileText(set.CopyOf(*item.change), item.change->after);
  if (!hosts || !runs) return;
  const PinnedRepository* const pin =
      LeafOf(item.path()) == "config" ? set.PinOf(ParentOf(item.path())) : nullptr;
  // A store from before configs were pinned has only the digest.
  const bool has_base = pin != nullptr && Sha256Hex(pin->config) == pin->config_digest;
  item.git_threat = safety.OfConfig(item.path(), has_base ? pin->config : *hosts, *runs);
  if (item.now.exists()) item.wanted.mode = item.now.mode;
  if (!has_base || !item.git_threat->empty()) return;

  llvm::Expected<std::string> merged = MergeSettings(set, pin->config, *hosts, *runs);
  item.conflict = merged ? "" : llvm::toString(merged.takeError());
  if (!item.conflict.empty() || *merged == *runs) return;
  item.git_threat = safety.OfConfig(item.path(), *hosts, *merged);
  item.wanted.size = merged->size();
  item.wanted.digest = Sha256Hex(*merged);
  item.merged = std::move(*merged);
  item.done = item.now == item.wanted;
}

// Whether a file of one line names a path, after `prefix`, that `is_safe` accepts.
bool PointsSafely(const ChangeSet& set, const Reviewed& item, llvm::StringRef prefix,
                  llvm::function_ref<bool(const std::string&)> is_safe) {
  const std::string text = GitFileText(set.CopyOf(*item.change), item.change->after).value_or("");
  llvm::StringRef line = text;
  if (!line.consume_front(prefix) || !line.consume_back("\n") ||
      line.find_first_of(llvm::StringRef("\0\r\n", 3)) != llvm::StringRef::npos) {
    return false;
  }
  std::string base = StartsWith(line, "/") ? "" : ParentOf(item.path());
  while (!base.empty() && line.split('/').first == "..") {
    base = ParentOf(base);
    line = line.split('/').second;
  }
  // After a link, a later ".." would lead elsewhere than it seems to.
  return !line.contains("..") && is_safe(Normalised(base + "/" + line.str()));
}

// Whether it is a new file that git makes for a submodule or a worktree, with the usual content.
bool IsUsualForSubordinate(const ChangeSet& set, const Reviewed& item) {
  const std::string& path = item.path();
  const std::string name = LeafOf(path);
  const std::string folder = ParentOf(path);
  if (item.now.exists()) return false;
  if (item.wanted.is_folder()) return name == "hooks" && IsInSubordinate(path);
  if (item.wanted.type != FileState::Type::kFile) return false;
  if (name == ".git")
    return path.find("/.git/") == std::string::npos &&
           PointsSafely(set, item, "gitdir: ", IsInSubordinate);
  if (!IsInSubordinate(path)) return false;
  if (LeafOf(folder) == "hooks") return name.ends_with(".sample");
  if (LeafOf(ParentOf(folder)) != "worktrees") return false;
  const auto is_own_repository = [&](const std::string& to) {
    return to == ParentOf(ParentOf(folder)) && IsGitFolder(to);
  };
  const auto is_in_overlay = [&](const std::string& to) {
    return LeafOf(to) == ".git" && IsWithin(to, set.overlays[item.change->overlay].source);
  };
  if (name == "commondir") return PointsSafely(set, item, "", is_own_repository);
  return name == "gitdir" && PointsSafely(set, item, "", is_in_overlay);
}

bool IsGitConfig(const Reviewed& item) {
  const std::string name = LeafOf(item.path());
  const std::string folder = ParentOf(item.path());
  return (name == "config" || name == "config.worktree") &&
         item.wanted.type == FileState::Type::kFile &&
         (!item.now.exists() || item.now.type == FileState::Type::kFile) &&
         (IsGitFolder(folder) || (!item.now.exists() && IsInSubordinate(folder)));
}

}  // namespace

void ReviewGitFiles(const ChangeSet& set, const Guards& guards, std::vector<Reviewed>& items) {
  const enforcer::GitSafety safety([&](const std::string& path) {
    // In an overlay, this review guards each of the host's repositories, whatever the policy says.
    const auto could_write = [&](const View& view) {
      return !view.read_only && IsWithin(path, view.source) &&
             !(llvm::is_contained(set.overlays, view) && IsGitFolder(ParentOf(path)));
    };
    return std::ranges::none_of(set.views, could_write) ||
           !guards.Covering(path, FileState::Type::kFile).empty();
  });
  for (Reviewed& item : items) {
    if (!item.IsWaiting() || item.path().find("/.git") == std::string::npos || !HasGit()) continue;
    if (IsGitConfig(item)) {
      ReviewConfig(set, safety, item);
    } else if (IsUsualForSubordinate(set, item)) {
      item.git_threat = "";
    }
  }
}

}  // namespace cordon::overlay
