// An earlier workload may have written the repository's configuration, so this asks git only for
// objects: `cat-file` runs no hook, filter or monitor, and here it may use no transport.
#include "runtime-enforcer/run/git_facts.h"

#include <filesystem>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/admission/cache_entry.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/packing.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kGitPatience{2};
constexpr size_t kMaxBytes = 64 << 20;
constexpr size_t kMaxRefBytes = 1 << 20;

std::optional<fs::path> FindCheckout(fs::path folder) {
  std::error_code error;
  for (; !fs::exists(folder / ".git", error); folder = folder.parent_path()) {
    if (!folder.has_relative_path()) return std::nullopt;
  }
  return folder;
}

// What `git cat-file --batch` answers to the lines of `request`, or as much as came in time.
llvm::Expected<std::string> CatFile(const fs::path& checkout, const std::string& request) {
  // The caller's GIT_ variables could point git at another repository.
  Variables environment = OwnVariables();
  std::erase_if(environment, [](const auto& entry) { return entry.first.starts_with("GIT_"); });
  environment.insert(
      {{"GIT_ALLOW_PROTOCOL", ""}, {"GIT_NO_LAZY_FETCH", "1"}, {"GIT_NO_REPLACE_OBJECTS", "1"}});
  CORDON_ASSIGN(
      Captured git,
      Capture({"git", "-C", checkout, "-c", "core.fsmonitor=false", "cat-file", "--batch"},
              {.environment = std::move(environment)},
              {.input = request, .max_bytes = kMaxBytes, .time_limit = kGitPatience}));
  return std::move(git.out);
}

struct Object {
  llvm::StringRef id;
  llvm::StringRef content;
};

// Takes "ID TYPE SIZE\nCONTENT\n" from the front of an answer.
std::optional<Object> TakeObject(llvm::StringRef& answer, llvm::StringRef type) {
  const auto [header, rest] = answer.split('\n');
  auto [id, described] = header.split(' ');
  size_t size = 0;
  if (!described.consume_front(type) || described.trim().getAsInteger(10, size) ||
      size >= rest.size())
    return std::nullopt;
  answer = rest.substr(size + 1);
  return Object{id, rest.take_front(size)};
}

// The commit that HEAD names, if plain files say so. Empty if only git can tell.
std::string PeekAtHead(const fs::path& checkout) {
  const auto read = [&](const std::string& name) {
    std::error_code error;
    const fs::path file = checkout / ".git" / name;
    if (!fs::is_regular_file(file, error)) return std::string();
    return ToOptional(ReadFile(file, kMaxRefBytes)).value_or("");
  };
  const std::string head = read("HEAD");
  llvm::StringRef name = llvm::StringRef(head).trim();
  if (!name.consume_front("ref: ")) return name.str();
  if (const std::string loose = read(name.str()); !loose.empty())
    return llvm::StringRef(loose).trim().str();
  const std::string packed = read("packed-refs");
  const size_t end = packed.find(" " + name.str() + "\n");
  if (end == std::string::npos) return "";
  const size_t start = packed.rfind('\n', end) + 1;
  return packed.substr(start, end - start);
}

llvm::Expected<audit::GitFacts> Compare(const fs::path& checkout, const std::string& request,
                                        const std::vector<std::string>& contents) {
  CORDON_ASSIGN(const std::string output, CatFile(checkout, request));
  llvm::StringRef answer = output;
  const std::optional<Object> head = TakeObject(answer, "commit");
  if (!head) return MakeError("the repository has no commit");
  for (const std::string& content : contents) {
    const std::optional<Object> committed = TakeObject(answer, "blob");
    if (!committed || committed->content != content) return audit::GitFacts{head->id.str(), true};
  }
  return audit::GitFacts{head->id.str(), false};
}

llvm::Expected<audit::GitFacts> Ask(const std::vector<std::string>& policy_files) {
  std::vector<fs::path> files;
  for (const std::string& file : policy_files) {
    CORDON_ASSIGN(files.emplace_back(), RealPath(file));
  }
  const std::optional<fs::path> checkout =
      files.empty() ? std::nullopt : FindCheckout(files.front().parent_path());
  if (!checkout) return MakeError("the policy is in no repository");
  std::string request = "HEAD\n";
  for (const fs::path& file : files) {
    // A file from outside the checkout is in none of its commits.
    if (!IsWithin(file.native(), checkout->native())) break;
    request += "HEAD:" + file.lexically_relative(*checkout).native() + "\n";
  }
  std::vector<std::string> contents;
  for (const fs::path& file : files) {
    CORDON_ASSIGN(contents.emplace_back(), ReadFile(file, kMaxBytes));
  }

  // A commit never changes, so git need not be started twice for one question about it.
  const std::string commit = PeekAtHead(*checkout);
  Packer inputs;
  inputs(checkout->native(), commit, request, contents);
  const CacheEntry entry("commit", inputs.bytes());
  if (const std::optional<std::string> known = entry.Read())
    return audit::GitFacts{commit, *known == "modified"};
  CORDON_ASSIGN(audit::GitFacts facts, Compare(*checkout, request, contents));
  if (facts.commit == commit) entry.Write(facts.modified ? "modified" : "same");
  return facts;
}

}  // namespace

std::optional<audit::GitFacts> FindGitFacts(const std::vector<std::string>& policy_files) {
  return ToOptional(Ask(policy_files));
}

}  // namespace cordon::enforcer
