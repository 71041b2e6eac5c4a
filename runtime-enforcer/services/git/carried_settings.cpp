#include "runtime-enforcer/services/git/carried_settings.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/admission/cache_entry.h"
#include "support/files.h"
#include "support/packing.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using llvm::StringRef;

constexpr size_t kMaxConfigBytes = 1 << 20;

// "SECTION.NAME", or "SECTION.*.NAME" for any subsection. A name of "*" is any.
constexpr auto kCarried = std::to_array<std::string_view>({
    "include.path",
    "includeif.*.path",
    // Who.
    "user.name",
    "user.email",
    "user.useconfigonly",
    "author.*",
    "committer.*",
    "mailmap.*",
    // Which files, and which bytes.
    "core.autocrlf",
    "core.eol",
    "core.safecrlf",
    "core.checkroundtripencoding",
    "core.whitespace",
    "core.filemode",
    "core.symlinks",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.excludesfile",
    "core.attributesfile",
    "core.hookspath",
    "filter.*.clean",
    "filter.*.smudge",
    "filter.*.process",
    "filter.*.required",
    "lfs.fetchinclude",
    "lfs.fetchexclude",
    "lfs.*.clean",
    "lfs.*.smudge",
    "lfs.*.priority",
    "add.*",
    "apply.*",
    "am.*",
    "submodule.recurse",
    "diff.ignoresubmodules",
    // The message.
    "core.commentchar",
    "core.commentstring",
    "commit.cleanup",
    "commit.template",
    "i18n.*",
    "trailer.separators",
    "trailer.where",
    "trailer.ifexists",
    "trailer.ifmissing",
    "trailer.*.*",
    "format.signoff",
    "notes.rewriteref",
    "notes.rewritemode",
    "notes.rewrite.*",
    // Parents and branches.
    "merge.ff",
    "merge.log",
    "merge.conflictstyle",
    "merge.renormalize",
    "merge.renames",
    "merge.renamelimit",
    "merge.directoryrenames",
    "merge.autostash",
    "merge.default",
    "merge.suppressdest",
    "merge.branchdesc",
    "merge.*.name",
    "merge.*.driver",
    "merge.*.recursive",
    "diff.algorithm",
    "diff.renames",
    "diff.renamelimit",
    "pull.*",
    "rebase.*",
    "rerere.*",
    "branch.autosetupmerge",
    "branch.autosetuprebase",
    "branch.*.mergeoptions",
    "branch.*.rebase",
    "init.defaultbranch",
    "init.defaultobjectformat",
    "push.default",
    "push.autosetupremote",
    "push.followtags",
    // Only to tell the user that it does not apply.
    "commit.gpgsign",
    "tag.gpgsign",
});

bool IsCarried(StringRef key) {
  const auto [section, rest] = key.split('.');
  const StringRef name = key.rsplit('.').second;
  const StringRef subsection = rest.drop_back(name.size());
  return std::ranges::any_of(kCarried, [&, section = section](StringRef pattern) {
    if (!pattern.consume_front(section) || !pattern.consume_front(".")) return false;
    if (!subsection.empty() && !pattern.consume_front("*.") && !pattern.consume_front(subsection))
      return false;
    return pattern == "*" || pattern == name;
  });
}

// Whether a command seems to be given a credential, as in `TOKEN=x`, `--password x`, `openssl -k x`
// or a URL with a password.
bool HoldsCredential(StringRef command) {
  const std::string lower = command.lower();
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(lower, words, " \t\n'\"");
  return std::ranges::any_of(words, [&](StringRef word) {
    const StringRef authority = word.split("://").second.split('/').first;
    if (StartsWith(word, "pass:") || word == "bearer" ||
        (word == "-k" && StringRef(lower).contains("openssl")) ||
        (authority.contains('@') && !StartsWith(authority, "git@")))
      return true;
    const StringRef name = word.split('=').first;
    const bool is_name = (word.contains('=') || StartsWith(word, "--")) && !name.contains('/');
    return is_name && std::ranges::any_of(
                          std::array{"token", "secret", "password", "passwd", "passphrase", "key"},
                          [&](const char* end) { return EndsWith(name, end); });
  });
}

GitSettings KeepCarried(GitSettings settings) {
  std::erase_if(settings, [](const GitSetting& setting) {
    return !IsCarried(setting.key) || HoldsCredential(setting.key);
  });
  for (auto& [key, value] : settings) {
    const bool is_command = std::ranges::any_of(
        std::array{".clean", ".smudge", ".process", ".driver", ".cmd", ".command"},
        [&, &key = key](const char* end) { return EndsWith(key, end); });
    // Without the command git would commit other bytes, so it fails instead.
    if (is_command && value && HoldsCredential(*value))
      value =
          "echo 'cordon: this command in your git config holds a credential, so it stays "
          "outside the sandbox' >&2; false";
  }
  return settings;
}

}  // namespace

llvm::Expected<GitSettings> ReadCarriedSettings(const std::string& path) {
  struct stat status;
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      ::access(path.c_str(), R_OK) != 0)
    return GitSettings();
  CORDON_ASSIGN(const std::string text, ReadFile(path, kMaxConfigBytes));
  const CacheEntry entry("gitsettings", text);
  GitSettings settings;
  if (const std::optional<std::string> known = entry.Read(); known && Unpack(*known, settings))
    return settings;
  llvm::Expected<GitSettings> all = ParseGitConfig(text);
  if (!all) {
    return MakeError("cannot take your git settings from " + Quoted(path) + ": " +
                     llvm::toString(all.takeError()));
  }
  settings = KeepCarried(std::move(*all));
  entry.Write(Pack(settings));
  return settings;
}

GitSettings CarriedSettingsOfEnvironment() {
  GitSettings settings;
  const char* const text = std::getenv("GIT_CONFIG_COUNT");
  size_t count = 0;
  if (text == nullptr || StringRef(text).getAsInteger(10, count)) return settings;
  for (size_t i = 0; i < count; ++i) {
    const char* const key = std::getenv(("GIT_CONFIG_KEY_" + std::to_string(i)).c_str());
    const char* const value = std::getenv(("GIT_CONFIG_VALUE_" + std::to_string(i)).c_str());
    if (key == nullptr || value == nullptr) break;
    // Only a subsection keeps its case.
    const StringRef whole = key;
    const size_t first = whole.find('.');
    const size_t last = whole.rfind('.');
    if (first == StringRef::npos || whole.contains('\n')) continue;
    settings.push_back({whole.take_front(first).lower() + whole.slice(first, last).str() +
                            whole.substr(last).lower(),
                        value});
  }
  return KeepCarried(std::move(settings));
}

}  // namespace cordon::enforcer
