#include "runtime-enforcer/monitor/covers/git_query.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime-enforcer/admission/cache_entry.h"
#include "support/accounts.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

constexpr std::chrono::seconds kGitPatience{5};

// It also reads the caller's system and global config, for `safe.directory` and `core.hooksPath`.
// The caller's other GIT_ variables could point git at another repository.
Git CallersGit() {
  Git git{"/", {{"GIT_CONFIG_NOSYSTEM", "0"}}, kGitPatience};
  for (const char* const name : {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_SYSTEM",
                                 "HOME", "SUDO_UID", "XDG_CONFIG_HOME"}) {
    if (const char* const value = std::getenv(name)) git.variables[name] = value;
  }
  return git;
}

// The real path that one line of a file names, after `prefix`.
std::optional<std::string> FollowPointer(const std::string& file, llvm::StringRef prefix) {
  const std::string text = ReadPlainFile(file).value_or("");
  llvm::StringRef path = llvm::StringRef(text).rtrim("\r\n");
  if (!path.consume_front(prefix) || path.empty()) return std::nullopt;
  return ToOptional(
      RealPath(path.front() == '/' ? path.str() : ChildOf(ParentOf(file), path.str())));
}

}  // namespace

llvm::Expected<std::string> CatFile(std::vector<std::string> options, const std::string& request) {
  options.insert(options.end(), {"cat-file", "--batch"});
  CORDON_ASSIGN(Captured git, CallersGit().Try(std::move(options), request));
  return std::move(git.out);
}

std::optional<GitObject> TakeObject(llvm::StringRef& answer, llvm::StringRef type) {
  const auto [header, rest] = answer.split('\n');
  auto [id, described] = header.split(' ');
  size_t size = 0;
  if (!described.consume_front(type) || described.trim().getAsInteger(10, size) ||
      size >= rest.size())
    return std::nullopt;
  answer = rest.substr(size + 1);
  return GitObject{id, rest.take_front(size)};
}

GitSettings CallersGitSettings(const std::string& folder) {
  const auto variable = [](const char* name, const std::string& otherwise) {
    const char* const value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : otherwise;
  };
  const std::string home = HomeFolder();
  std::string inputs;
  for (const std::string& file : {variable("GIT_CONFIG_SYSTEM", "/etc/gitconfig"),
                                  variable("XDG_CONFIG_HOME", home + "/.config") + "/git/config",
                                  variable("GIT_CONFIG_GLOBAL", home + "/.gitconfig")}) {
    const std::string text = ToOptional(ReadFile(file, 1 << 20)).value_or("");
    if (!text.empty()) inputs += file + '\0' + text + '\0';
  }
  if (inputs.empty()) return {};
  const bool is_cached = !llvm::StringRef(inputs).contains_insensitive("[include");
  const CacheEntry entry("gitconfig", inputs + variable("GIT_CONFIG_NOSYSTEM", ""));
  if (const std::optional<std::string> known = is_cached ? entry.Read() : std::nullopt)
    return ParseGitListing(*known);

  const std::optional<Captured> git = ToOptional(CallersGit().Try(
      {"-C", folder.empty() ? "/" : folder, "config", "--show-scope", "-z", "--list"}));
  if (!git || !git->ok()) return {};
  std::string listing;
  for (llvm::StringRef rest = git->out; !rest.empty();) {
    const auto [scope, after] = rest.split('\0');
    llvm::StringRef setting;
    std::tie(setting, rest) = after.split('\0');
    // Other settings may hold tokens, and the cache is no place for those.
    if ((scope == "system" || scope == "global") && setting.split('\n').first == "core.hookspath")
      listing += setting.str() + '\0';
  }
  if (is_cached) entry.Write(listing);
  return ParseGitListing(listing);
}

std::string ValueOf(const GitSettings& settings, std::string_view key) {
  const auto last = std::find_if(settings.rbegin(), settings.rend(),
                                 [&](const GitSetting& setting) { return setting.key == key; });
  return last == settings.rend() ? "" : last->value.value_or("");
}

std::string GitPath(const std::string& value, const std::string& base) {
  if (value.starts_with("~/")) return Normalised(HomeFolder() + value.substr(1));
  return Normalised(value.starts_with('/') ? value : ChildOf(base, value));
}

std::optional<std::string> ReadPlainFile(int file, size_t max_bytes) {
  struct stat status;
  if (::fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return ToOptional(ReadFile("/proc/self/fd/" + std::to_string(file), max_bytes));
}

std::optional<std::string> ReadPlainFile(const std::string& path, size_t max_bytes) {
  return ReadPlainFile(UniqueFd(::open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)).get(),
                       max_bytes);
}

std::optional<std::string> GitFolderOf(const std::string& checkout) {
  const std::string path = ChildOf(checkout, ".git");
  struct stat status;
  if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
  return S_ISREG(status.st_mode) ? FollowPointer(path, "gitdir: ") : ToOptional(RealPath(path));
}

std::optional<Checkout> CheckoutOf(const std::string& file) {
  for (std::string top = ParentOf(file);; top = ParentOf(top)) {
    if (std::optional<std::string> git_folder = GitFolderOf(top)) return Checkout{top, *git_folder};
    if (top == "/") return std::nullopt;
  }
}

std::string CommonFolderOf(const std::string& git_folder) {
  return FollowPointer(git_folder + "/commondir", "").value_or(git_folder);
}

}  // namespace cordon::enforcer
