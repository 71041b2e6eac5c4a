// The guest chose every byte of the result disk. Only folders and regular files are made from it,
// beneath a private folder, so no path there can pass through a link.
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include <climits>

#include "runtime-enforcer/commands/changes/apply.h"
#include "runtime-enforcer/commands/changes/judge.h"
#include "runtime-enforcer/commands/vm_boot/host_files.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/paths.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::enforcer::vm_boot {
namespace {

using Kind = MountStep::Kind;
using Type = overlay::FileState::Type;

constexpr size_t kMaxChanges = 1'000'000;

llvm::Error Damaged() { return MakeError("the guest's list of changes is damaged"); }

llvm::Expected<std::string> ReadText(int disk, uint64_t size) {
  if (size >= PATH_MAX) return Damaged();
  std::string text(size, '\0');
  if (::read(disk, text.data(), size) != std::ssize(text) || text.find('\0') != std::string::npos)
    return Damaged();
  return text;
}

bool IsNormal(const std::string& path) {
  return path.starts_with('/') && !path.ends_with('/') && Normalised(path) == path;
}

// Whether the sandbox's own mounts would have let the workload make this change.
bool IsGranted(const overlay::Change& change, const std::vector<MountStep>& steps) {
  const bool replaces = change.before.type != change.after.type || change.after.type == Type::kLink;
  return std::ranges::any_of(steps, [&](const MountStep& step) {
    if (step.kind != Kind::kBind || !step.writable || !IsWithin(change.path, step.source))
      return false;
    const std::string inside = Rebase(change.path, step.source, step.target);
    const auto forbids = [&](const MountStep& other) {
      return other.kind >= Kind::kProtect ? IsWithin(inside, other.target)
                                          : replaces && inside == other.target;
    };
    return &Providing(steps, inside) == &step && std::ranges::none_of(steps, forbids);
  });
}

class Reader {
 public:
  Reader(int disk, overlay::ChangeSet& set) : disk_(disk), set_(set) {}

  llvm::Expected<std::map<std::string, overlay::Change>> Run() {
    std::map<std::string, overlay::Change> changes;
    if (::lseek(disk_, kFirstChangeAt, SEEK_SET) < 0) return Damaged();
    while (changes.size() < kMaxChanges) {
      ChangeHeader header;
      if (::read(disk_, &header, sizeof header) != sizeof header) return Damaged();
      if (header.path_size == 0) return changes;
      CORDON_ASSIGN(const overlay::Change change, Next(header));
      if (!changes.emplace(change.path, change).second) return Damaged();
    }
    return MakeError("the guest changed more than " + std::to_string(kMaxChanges) + " files");
  }

 private:
  llvm::Expected<overlay::Change> Next(const ChangeHeader& header) {
    overlay::Change change;
    CORDON_ASSIGN(change.path, ReadText(disk_, header.path_size));
    const auto holder = std::ranges::find_if(set_.overlays, [&](const overlay::View& view) {
      return IsNormal(change.path) && IsWithin(change.path, view.source);
    });
    if (holder == set_.overlays.end())
      return MakeError("the guest sent " + Quoted(change.path) + ", which is in no `write` mount");
    change.overlay = holder - set_.overlays.begin();
    if (S_ISREG(header.mode)) {
      CORDON_TRY(Receive(set_.CopyOf(change), header.size));
      CORDON_ASSIGN(change.after, overlay::StateOf(set_.CopyOf(change)));
    } else if (S_ISLNK(header.mode)) {
      CORDON_ASSIGN(const std::string text, ReadText(disk_, header.size));
      change.after = {.type = Type::kLink, .digest = Sha256Hex(text), .text = text};
    } else if (header.size != 0 || (header.mode != 0 && !S_ISDIR(header.mode))) {
      return Damaged();
    } else if (header.mode != 0) {
      change.after.type = Type::kFolder;
    }
    change.after.mode = header.mode & ALLPERMS;
    CORDON_ASSIGN(change.before, overlay::StateOf(change.path));
    if (struct stat now; !change.before.is_folder() && ::lstat(change.path.c_str(), &now) == 0)
      change.raced = now.st_ctim.tv_sec * 1'000'000'000 + now.st_ctim.tv_nsec > set_.started;
    return change;
  }

  llvm::Error Receive(const std::string& copy, uint64_t size) const {
    CORDON_TRY(MakeDirectories(ParentOf(copy), 0700));
    const UniqueFd file(::open(copy.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file) return SysError("create", copy);
    while (size > 0) {
      const ssize_t count =
          ::sendfile(file.get(), disk_, nullptr, std::min<uint64_t>(size, 1 << 30));
      if (count <= 0) return count == 0 ? Damaged() : SysError("write", copy);
      size -= count;
    }
    return llvm::Error::success();
  }

  int disk_;
  overlay::ChangeSet& set_;
};

void AddViews(const std::vector<MountStep>& steps, overlay::ChangeSet& set) {
  for (const MountStep& step : steps) {
    if (step.kind != Kind::kBind) continue;
    set.views.push_back({step.source, step.target});
    if (step.writable)
      set.overlays.push_back({step.is_folder ? step.source : ParentOf(step.source), step.target});
  }
  // Sorted, so that a path belongs to the outermost overlay.
  std::ranges::sort(set.overlays, {}, &overlay::View::source);
}

}  // namespace

llvm::Expected<std::vector<std::string>> CopyOut(int disk, const std::vector<MountStep>& steps,
                                                 overlay::ChangeSet& set) {
  AddViews(steps, set);
  CORDON_ASSIGN(const auto changes, Reader(disk, set).Run());
  std::vector<std::string> refusals;
  for (const auto& [path, change] : changes) {
    if (change.before == change.after) continue;
    if (IsGranted(change, steps)) {
      set.changes.push_back(change);
    } else {
      refusals.push_back(Quoted(path) + ": the policy does not let the workload change it");
    }
  }
  CORDON_ASSIGN(const overlay::Guards guards, overlay::Guards::Parse(set));
  std::vector<overlay::Reviewed> items = overlay::Compare(set, {});
  overlay::Judge(set, guards, overlay::OutsideLinks::kAllow, items);
  CORDON_TRY(overlay::Apply(set, items));
  for (const overlay::Reviewed& item : items) {
    if (!item.refusal.empty()) refusals.push_back(Quoted(item.change->path) + ": " + item.refusal);
  }
  return refusals;
}

}  // namespace cordon::enforcer::vm_boot
