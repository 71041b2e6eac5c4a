#include "runtime-enforcer/monitor/covers/git_safety.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/admission/cache_entry.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

// Whatever their value. A `*` stands for a subsection.
constexpr auto kSafeGitKeys = std::to_array<std::string_view>({
    // clang-format off
    "author.email", "author.name", "committer.email", "committer.name", "user.email", "user.name",
    "branch.*.description", "branch.*.merge", "branch.*.rebase", "branch.autosetupmerge",
    "core.autocrlf", "core.bare", "core.eol", "core.filemode", "core.ignorecase",
    "core.logallrefupdates", "core.precomposeunicode", "core.quotepath",
    "core.repositoryformatversion", "core.safecrlf", "core.sparsecheckout",
    "core.sparsecheckoutcone", "core.symlinks", "index.sparse",
    "extensions.objectformat", "extensions.partialclone", "extensions.refstorage",
    "extensions.relativeworktrees", "extensions.worktreeconfig",
    "advice.detachedhead", "color.ui", "fetch.prune", "gc.auto", "init.defaultbranch",
    "lfs.*.access", "lfs.repositoryformatversion", "merge.conflictstyle", "merge.ff", "pull.ff",
    "pull.rebase", "push.autosetupremote", "push.default", "rebase.autosquash", "rebase.autostash",
    "remote.*.fetch", "remote.*.mirror", "remote.*.partialclonefilter", "remote.*.promisor",
    "remote.*.prune", "remote.*.push", "remote.*.tagopt",
    "submodule.*.active", "submodule.*.branch", "submodule.*.ignore", "submodule.*.shallow",
    "submodule.active", "submodule.recurse",
    // clang-format on
});

// Their value is a remote's name or its address.
constexpr auto kRemoteKeys =
    std::to_array<std::string_view>({"branch.*.pushremote", "branch.*.remote", "remote.*.pushurl",
                                     "remote.*.url", "remote.pushdefault", "submodule.*.url"});

std::string WithoutSubsection(const std::string& key) {
  const size_t first = key.find('.');
  const size_t last = key.rfind('.');
  return first == last ? key : key.substr(0, first) + ".*" + key.substr(last);
}

// As far as it exists, with its links resolved.
std::string Resolved(const std::string& base, const std::string& path) {
  std::error_code error;
  const std::string real =
      std::filesystem::weakly_canonical(std::filesystem::path(base) / path, error);
  return error ? "" : Normalised(real);
}

// The checkout that holds the outermost .git on a path, or else the folder of a bare repository.
std::string CheckoutAbove(const std::string& git_folder) {
  const size_t end = (git_folder + "/").find("/.git/");
  return end == std::string::npos ? git_folder : git_folder.substr(0, std::max<size_t>(end, 1));
}

}  // namespace

// A push to a path runs the hooks of the repository there, and `NAME::` runs git-remote-NAME.
bool GitSafety::IsSafeRemote(const std::string& url, const std::string& git_folder) const {
  llvm::StringRef path = url;
  if (url.starts_with('-') || path.contains("::")) return false;
  const size_t scheme = url.find("://");
  if (scheme != std::string::npos && !path.consume_front("file://"))
    return llvm::is_contained(std::array{"git", "http", "https", "ssh"}, path.take_front(scheme));
  if (scheme == std::string::npos && url.find(':') < url.find('/')) return true;  // HOST:PATH
  if (path.empty() || path.contains('%') || path.front() == '~') return false;
  const std::string folder = Resolved(CheckoutAbove(git_folder), path.str());
  struct stat status;
  if (folder.empty() || ::lstat(folder.c_str(), &status) != 0)
    return !path.contains('/') || IsGuarded(ChildOf(folder, "config"));  // Or a remote's name.
  return IsGuarded(ChildOf(GitFolderOf(folder).value_or(folder), "config"));
}

bool GitSafety::IsSafe(const GitSetting& setting, const std::string& git_folder) const {
  const std::string key = WithoutSubsection(setting.key);
  const std::string value = setting.value.value_or("");
  if (llvm::is_contained(kSafeGitKeys, key)) return true;
  if (llvm::is_contained(kRemoteKeys, key)) return IsSafeRemote(value, git_folder);
  if (key == "submodule.*.update") return !value.starts_with('!');
  if (key == "commit.gpgsign" || key == "tag.gpgsign") return value == "false";
  if (key != "core.worktree") return false;
  // A submodule has one. Anywhere else, a checkout would write the workload's files there.
  const std::string checkout = CheckoutAbove(git_folder);
  const std::string tree = Resolved(git_folder, value);
  return git_folder.find("/.git/") != std::string::npos && tree != checkout &&
         IsWithin(tree, checkout) && (tree + "/").find("/.git/") == std::string::npos;
}

std::string GitSafety::OfConfig(const std::string& path, const std::string& before,
                                const std::string& after) const {
  if (before == after) return "";
  std::optional<GitSettings> now = ToOptional(ParseGitConfig(after));
  if (!now) return std::string(kUnreadableConfig);
  GitSettings old = ToOptional(ParseGitConfig(before)).value_or(GitSettings());
  const auto is_safe = [&](const GitSetting& each) { return IsSafe(each, ParentOf(path)); };
  std::erase_if(old, is_safe);
  std::erase_if(*now, is_safe);
  const auto [left, right] = std::ranges::mismatch(old, *now);
  if (right != now->end() && !llvm::is_contained(old, *right))
    return "it sets " + Printable(right->key);
  if (left != old.end()) return "it changes " + Printable(left->key);
  return right == now->end() ? "" : "it sets " + Printable(right->key);
}

std::string GitSafety::Of(GitFile kind, const std::string& path) const {
  struct stat status;
  if (::lstat(path.c_str(), &status) != 0) return "";
  if (S_ISDIR(status.st_mode)) {
    if (kind != GitFile::kHooks) return "";  // A submodule's name may have any of these in it.
    const std::optional<std::vector<FolderEntry>> entries = ToOptional(ListFolder(path));
    if (!entries) return "it cannot be listed";
    const auto hook = std::ranges::find_if(*entries, IsHookName, &FolderEntry::name);
    return hook == entries->end() ? "" : "it holds the hook " + Quoted(hook->name);
  }
  const std::optional<std::string> text = ReadPlainFile(path);
  if (!text) return "it is no ordinary file of git's";
  llvm::StringRef line = llvm::StringRef(*text).rtrim("\r\n");
  if (kind == GitFile::kConfig) return OfConfig(path, "", *text);
  if (kind == GitFile::kHooks || line.empty()) return "";
  if (kind == GitFile::kPointer && !line.consume_front("gitdir: ")) return "";  // git refuses it.
  const std::string folder = line.contains('\0') ? "" : Resolved(ParentOf(path), line.str());
  if (!folder.empty() && IsGuarded(ChildOf(folder, "config")) &&
      IsGuarded(ChildOf(folder, "hooks")) && IsGuarded(ChildOf(folder, "commondir"))) {
    return "";
  }
  return "it sends git to " + Quoted(line) + " for its config and hooks";
}

std::vector<std::string> PathsNamedByConfig(const std::string& config, const GitSettings& callers) {
  GitSettings settings = callers;
  const size_t inherited = settings.size();
  const std::string text = ReadPlainFile(config).value_or("");
  // Few configs have any of these, and only those that do are worth starting git for.
  const llvm::StringRef seen = text;
  if (seen.contains_insensitive("hookspath") || seen.contains_insensitive("[include")) {
    const CacheEntry entry("gitpaths", text);
    std::optional<std::string> known = entry.Read();
    if (!known) {
      known.emplace();
      for (const GitSetting& each : ToOptional(ParseGitConfig(text)).value_or(GitSettings())) {
        const std::string key = WithoutSubsection(each.key);
        if (key == "core.hookspath" || key == "core.worktree" || key == "include.path" ||
            key == "includeif.*.path") {
          *known += key + '\0' + each.value.value_or("") + '\0';
        }
      }
      entry.Write(*known);
    }
    for (llvm::StringRef rest = *known; !rest.empty();) {
      const auto [key, after] = rest.split('\0');
      settings.push_back({key.str(), after.split('\0').first.str()});
      rest = after.split('\0').second;
    }
  }
  const std::string git_folder = ParentOf(config);
  std::vector<std::string> paths;
  for (const GitSetting& each : llvm::drop_begin(settings, inherited)) {
    if (each.key.starts_with("include")) paths.push_back(GitPath(*each.value, git_folder));
  }
  if (const std::string hooks = ValueOf(settings, "core.hookspath"); !hooks.empty()) {
    const std::string tree = ValueOf(settings, "core.worktree");
    paths.push_back(
        GitPath(hooks, tree.empty() ? CheckoutAbove(git_folder) : GitPath(tree, git_folder)));
  }
  std::erase_if(paths, [](const std::string& path) { return IsWithin(path, "/dev"); });
  return paths;
}

}  // namespace cordon::enforcer
