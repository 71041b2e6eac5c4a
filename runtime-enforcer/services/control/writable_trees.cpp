// The command is not parsed: each word that looks like a path is checked. The operator must protect
// whatever else the program loads.
#include "runtime-enforcer/services/control/writable_trees.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

// Empty if it does not exist.
std::string RealOrEmpty(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

// What the shell would take a word for: a path, a program on `search_path`, or "".
std::string PathOf(StringRef word, const Host& host, StringRef search_path) {
  if (word.consume_front("~/") || word.consume_front("$HOME/")) return host.home + "/" + word.str();
  if (StartsWith(word, "/")) return word.str();
  for (const StringRef folder : llvm::split(search_path, ':')) {
    if (std::string path = (folder + "/" + word).str(); !RealOrEmpty(path).empty()) return path;
  }
  return "";
}

llvm::Error CheckWords(const std::string& who, StringRef command, const Host& host,
                       StringRef search_path, const WritableTrees& writable) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(command, words, " \t\n\"'`;&|<>(){}=");
  for (const StringRef word : words) {
    if (StartsWith(word, "./") || StartsWith(word, "../")) {
      return MakeError(who + " names " + Quoted(word) +
                       ", which needs its absolute path, outside every `write` mount");
    }
    const std::string path = PathOf(word, host, search_path);
    if (const Origin* const rule = writable.Reaching(path)) {
      return MakeError(who + " uses " + Quoted(path) + ", which " + Printable(rule->ToString()) +
                       " lets the workload change; keep it outside every `write` mount, or in the "
                       "store's folder");
    }
  }
  return llvm::Error::success();
}

std::string SafeSearchPath(const WritableTrees& writable) {
  const char* const path = std::getenv("PATH");
  llvm::SmallVector<StringRef> folders;
  llvm::SplitString(path != nullptr ? path : "", folders, ":");
  llvm::erase_if(folders, [&](StringRef folder) {
    return !StartsWith(folder, "/") || folder.contains('\'') ||
           writable.Reaching(folder.str()) != nullptr;
  });
  return folders.empty() ? "/usr/bin:/bin" : llvm::join(folders, ":");
}

}  // namespace

llvm::Expected<WritableTrees> WritableTrees::Find(const Job& job,
                                                  const std::vector<Mount>& mounts) {
  WritableTrees writable;
  CORDON_ASSIGN(writable.host_, Host::Current());
  writable.store_ = RealOrEmpty(job.store);
  for (const Mount& mount : mounts) {
    if (mount.kind != MountKind::kWrite) continue;
    if (mount.source.base == Path::Base::kHome && writable.host_.home.empty()) continue;
    CORDON_ASSIGN(const std::string source, writable.host_.Expand(mount.source));
    if (std::string tree = RealOrEmpty(source); !tree.empty())
      writable.trees_.emplace_back(std::move(tree), mount.origin);
  }
  return writable;
}

const Origin* WritableTrees::Reaching(const std::string& path) const {
  if (!store_.empty() && IsWithin(path, store_) && IsWithin(RealOrEmpty(path), store_))
    return nullptr;
  fs::path way;
  for (const fs::path& part : fs::path(path)) {
    const std::string real = RealOrEmpty(way /= part);
    for (const auto& [tree, rule] : trees_) {
      if (!real.empty() && IsWithin(real, tree)) return &rule;
    }
  }
  return nullptr;
}

llvm::Expected<std::string> WritableTrees::GuardCommand(const std::string& who,
                                                        const std::string& command) const {
  const std::string search_path = SafeSearchPath(*this);
  CORDON_TRY(CheckWords(who, command, host_, search_path, *this));
  return "export PATH='" + search_path + "'; " + command;
}

llvm::Error GuardProgram(const Job& job, const std::string& path) {
  CORDON_ASSIGN(const WritableTrees writable, WritableTrees::Find(job, job.policy.mounts));
  const Origin* const rule = writable.Reaching(path);
  if (rule == nullptr) return llvm::Error::success();
  return MakeError(Quoted(path) + " would hold the workload, and " + Printable(rule->ToString()) +
                   " lets the workload change it; keep it outside every `write` mount");
}

}  // namespace cordon::enforcer
