#include "runtime-enforcer/commands/changes/reviewed.h"

#include <sys/stat.h>

#include <algorithm>

#include "runtime-enforcer/services/overlay/scan.h"
#include "support/files.h"

namespace cordon::overlay {
namespace {

// The workload sets no set-id or sticky bit, and grants no right that the umask withholds.
FileState WithSafeMode(FileState state, const FileState& now, mode_t mask) {
  if (state.type != FileState::Type::kFile && !state.is_folder()) return state;
  const mode_t old = now.type == state.type ? now.mode : 0;
  state.mode &= ACCESSPERMS & (old | ~mask);
  if (state.is_folder()) state.mode |= old & ~ACCESSPERMS;
  return state;
}

std::string ConflictOf(const Change& change, FileState now) {
  if (change.before.digest.empty()) now.digest.clear();  // The scan could not read it.
  // An apply that was cut off may have removed a folder and not yet put a file in its place.
  const bool half_done = !now.exists() && change.before.exists() &&
                         change.before.is_folder() != change.after.is_folder();
  if (now != change.before && !half_done) return "it has changed on the host since the run";
  return change.raced && now.exists() ? "it changed on the host during the run" : "";
}

}  // namespace

bool Selection::Includes(const std::string& path) const {
  const auto holds = [&](const std::string& folder) { return IsWithin(path, folder); };
  return (only.empty() || std::ranges::any_of(only, holds)) && std::ranges::none_of(except, holds);
}

std::vector<Reviewed> Compare(const ChangeSet& set, const Selection& selection) {
  const mode_t mask = ::umask(0);
  ::umask(mask);
  std::vector<Reviewed> items;
  items.reserve(set.changes.size());
  for (const Change& change : set.changes) {
    const bool is_new_folder = change.after.is_folder() && !change.before.is_folder();
    const bool on_the_way =
        is_new_folder && std::ranges::any_of(selection.only, [&](const std::string& path) {
          return IsWithin(path, change.path) && selection.Includes(path);
        });
    Reviewed& item = items.emplace_back(Reviewed{&change});
    item.selected = on_the_way || selection.Includes(change.path);
    llvm::Expected<FileState> now = StateOf(change.path);
    if (!now) {
      item.conflict = llvm::toString(now.takeError());
      continue;
    }
    item.now = std::move(*now);
    item.wanted = WithSafeMode(change.after, change.before, mask);
    item.done = item.now == item.wanted || (is_new_folder && item.now.is_folder());
    if (!item.done) item.conflict = ConflictOf(change, item.now);
  }
  return items;
}

std::vector<Reviewed>::iterator FirstFrom(std::vector<Reviewed>& items, const std::string& path) {
  return std::ranges::lower_bound(items, path, {}, &Reviewed::path);
}

Reviewed* FindItem(std::vector<Reviewed>& items, const std::string& path) {
  const auto found = FirstFrom(items, path);
  return found != items.end() && found->path() == path ? &*found : nullptr;
}

}  // namespace cordon::overlay
