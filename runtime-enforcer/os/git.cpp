#include "runtime-enforcer/os/git.h"

#include "support/search_path.h"
#include "support/text.h"

namespace cordon {
namespace {

constexpr size_t kMaxGitOutputBytes = size_t{1} << 30;

}  // namespace

bool HasGit() {
  static const bool kFound = FindTool("git").has_value();
  return kFound;
}

llvm::Expected<Captured> Git::Try(std::vector<std::string> words, std::string_view input,
                                  std::map<int, int> descriptors) const {
  // A host's own config may name a hook or a monitor in the working tree, which a run can change.
  words.insert(words.begin(), {"git", "-c", "core.hooksPath=/dev/null", "-c",
                               "core.fsmonitor=", "-c", "gc.auto=0"});
  return Capture(words,
                 {.environment = Variables{{"GIT_ALLOW_PROTOCOL", ""},
                                           {"GIT_ATTR_NOSYSTEM", "1"},
                                           {"GIT_COMMITTER_EMAIL", "apply@cordon.invalid"},
                                           {"GIT_COMMITTER_NAME", "Cordon"},
                                           {"GIT_CONFIG_NOSYSTEM", "1"},
                                           {"GIT_FLUSH", "0"},
                                           {"GIT_NO_LAZY_FETCH", "1"},
                                           {"GIT_NO_REPLACE_OBJECTS", "1"},
                                           {"GIT_OPTIONAL_LOCKS", "0"},
                                           {"LC_ALL", "C"}},
                  .variables = variables,
                  .folder = folder,
                  .descriptors = std::move(descriptors),
                  .close_others = true},
                 {.input = input, .max_bytes = kMaxGitOutputBytes, .time_limit = time_limit});
}

llvm::Expected<std::string> Git::Run(const std::vector<std::string>& words, std::string_view input,
                                     std::map<int, int> descriptors) const {
  CORDON_ASSIGN(Captured git, Try(words, input, std::move(descriptors)));
  if (git.ok()) return std::move(git.out);
  const llvm::StringRef said = llvm::StringRef(git.err).trim().split('\n').first.take_front(300);
  return MakeError("git " + words.front() + " " +
                   (said.empty() ? git.exit.Describe() : "said " + Quoted(said)));
}

llvm::SmallVector<llvm::StringRef> Records(llvm::StringRef output, char end) {
  llvm::SmallVector<llvm::StringRef> records;
  output.split(records, end, -1, /*KeepEmpty=*/false);
  return records;
}

GitSettings ParseGitListing(llvm::StringRef listing) {
  GitSettings settings;
  for (const llvm::StringRef entry : Records(listing, '\0')) {
    const auto [key, value] = entry.split('\n');
    settings.push_back({key.str(), key == entry ? std::nullopt : std::optional(value.str())});
  }
  return settings;
}

llvm::Expected<GitSettings> ParseGitConfig(std::string_view text) {
  if (text.empty()) return GitSettings();
  CORDON_ASSIGN(
      const std::string listing,
      Git::For("/dev/null").Run({"config", "--file", "-", "--no-includes", "-z", "--list"}, text));
  return ParseGitListing(listing);
}

}  // namespace cordon
