#include "runtime-enforcer/run/git_facts.h"

#include <filesystem>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/monitor/covers/git_query.h"
#include "support/files.h"
#include "support/packing.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxBytes = 64 << 20;
constexpr size_t kMaxRefBytes = 1 << 20;

std::optional<fs::path> FindCheckout(fs::path folder) {
  std::error_code error;
  for (; !fs::exists(folder / ".git", error); folder = folder.parent_path()) {
    if (!folder.has_relative_path()) return std::nullopt;
  }
  return folder;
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
  CORDON_ASSIGN(const std::string output, CatFile({"-C", checkout}, request));
  llvm::StringRef answer = output;
  const std::optional<GitObject> head = TakeObject(answer, "commit");
  if (!head) return MakeError("the repository has no commit");
  for (const std::string& content : contents) {
    const std::optional<GitObject> committed = TakeObject(answer, "blob");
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
