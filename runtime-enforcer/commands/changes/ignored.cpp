#include "runtime-enforcer/commands/changes/ignored.h"

#include <map>

#include <llvm/ADT/StringSet.h>

#include "runtime-enforcer/os/git.h"
#include "runtime-enforcer/services/overlay/own_files.h"

namespace cordon::overlay {
namespace {

// The top of the host's working tree that holds each folder, or "".
class WorkingTrees {
 public:
  const std::string& Above(const std::string& folder) {
    const auto [known, added] = tops_.try_emplace(folder);
    if (!added || LeafOf(folder) == ".git") return known->second;
    // git refuses to be asked about a path behind a link.
    if (const auto own = Status(folder); own && S_ISLNK(own->st_mode)) return known->second;
    if (Status(ChildOf(folder, ".git"))) return known->second = folder;
    return folder == "/" ? known->second : known->second = Above(ParentOf(folder));
  }

 private:
  static std::optional<struct stat> Status(const std::string& path) {
    return ToOptional(StatusOf(path)).value_or(std::nullopt);
  }

  std::map<std::string, std::string> tops_;
};

void MarkIgnoredIn(const std::string& top, const std::vector<Reviewed*>& items) {
  // As git takes them. The dot keeps a name from being read as a pathspec's magic.
  const size_t skip = ChildOf(top, "").size();
  const auto name_of = [&](const Reviewed& item) {
    const bool is_folder = item.wanted.exists() ? item.wanted.is_folder() : item.now.is_folder();
    return "./" + item.path().substr(skip) +
           (is_folder && item.now.type != FileState::Type::kLink ? "/" : "");
  };
  llvm::StringSet<> folders;
  std::string questions;
  for (const Reviewed* const item : items) {
    const std::string name = name_of(*item);
    questions.append(name).push_back('\0');
    for (size_t end = name.rfind('/', name.size() - 2); end > 1; end = name.rfind('/', end - 1)) {
      if (!folders.insert(name.substr(0, end + 1)).second) break;
      questions.append(name, 0, end + 1).push_back('\0');
    }
  }
  const Git git{top};
  const auto answers =
      ToOptional(git.Run({"check-ignore", "--no-index", "--stdin", "-z"}, questions));
  const auto listing = answers ? ToOptional(git.Run({"ls-files", "-z"})) : std::nullopt;
  if (!listing) return;
  llvm::StringSet<> ignored;
  for (const llvm::StringRef name : Records(*answers, '\0')) ignored.insert(name);
  for (const llvm::StringRef name : Records(*listing, '\0')) ignored.erase(("./" + name).str());
  for (Reviewed* const item : items) {
    const std::string name = name_of(*item);
    if (!ignored.contains(name)) continue;
    size_t end = name.find('/', 2);
    while (end != std::string::npos && !ignored.contains(name.substr(0, end + 1)))
      end = name.find('/', end + 1);
    item->ignored = ChildOf(top, name.substr(0, end).substr(2));
  }
}

}  // namespace

void MarkIgnored(const std::set<std::string>& tracked, std::vector<Reviewed>& items) {
  if (!HasGit()) return;
  WorkingTrees trees;
  std::map<std::string, std::vector<Reviewed*>> by_top;
  for (Reviewed& item : items) {
    if (!item.selected || item.route != Route::kFile || tracked.contains(item.path())) continue;
    const std::string& top = trees.Above(ParentOf(item.path()));
    if (!top.empty()) by_top[top].push_back(&item);
  }
  for (const auto& [top, files] : by_top) MarkIgnoredIn(top, files);
}

}  // namespace cordon::overlay
