#include "runtime-enforcer/monitor/observe/file_judge.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "compiler/policy/sensitive_paths.h"
#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/search_path.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;
using Reason = FileDenial::Reason;

// Every PATH has it, so a search for a program that the sandbox lacks passes through it.
constexpr std::string_view kUsualPrograms = "/usr/bin";

}  // namespace

mode_t TypeOnHost(const std::string& path) {
  struct stat status;
  return ::fstatat(AT_FDCWD, path.c_str(), &status, AT_NO_AUTOMOUNT) == 0 ? status.st_mode & S_IFMT
                                                                          : 0;
}

bool ReplacesHostFiles(const MountStep& step) {
  return step.kind == Kind::kSkeleton || step.kind == Kind::kTmpfs || step.is_root;
}

std::string_view ReasonName(Reason reason) {
  constexpr std::array<std::string_view, 7> kNames = {
      "hidden", "protected", "read-only", "not-mounted", "noexec", "mount-point", "not-on-path"};
  return kNames[static_cast<size_t>(reason)];
}

FileJudge::FileJudge(const std::vector<MountStep>& steps, TypeOf type_of, Root root)
    : type_of_(std::move(type_of)), root_(root) {
  for (const MountStep& step : steps) {
    if (step.kind == Kind::kSymlink) continue;
    Place& place = places_[step.target];
    if (!step.IsCover()) {
      place.mount = &step;
      for (std::string folder = ParentOf(step.target); folders_above_mounts_.insert(folder).second;)
        folder = ParentOf(folder);
    } else if (place.cover == nullptr || place.cover->kind < step.kind) {
      place.cover = &step;
    }
  }
}

FileJudge::Place FileJudge::PlaceOf(std::string_view path) const {
  Place result;
  for (std::string_view part = path;; part = part.substr(0, std::max<size_t>(part.rfind('/'), 1))) {
    if (const auto found = places_.find(part); found != places_.end()) {
      const auto [mount, cover] = found->second;
      if (result.mount == nullptr) result.mount = mount;
      // A pin holds only its own name.
      const bool applies = cover != nullptr && (cover->kind != Kind::kPin || part == path);
      if (applies && (result.cover == nullptr || result.cover->kind <= cover->kind))
        result.cover = cover;
    }
    if (part == "/") return result;
  }
}

bool FileJudge::IsOpenToReading(std::string_view path) const {
  const Place place = PlaceOf(path);
  return !ReplacesHostFiles(*place.mount) &&
         (place.cover == nullptr || place.cover->kind != Kind::kHide);
}

std::optional<FileDenial> FileJudge::Judge(const Lookup& file, Intent intent) const {
  const Place place = PlaceOf(file.path);
  const MountStep& mount = *place.mount;
  if (intent == Intent::kCreate && file.exists) return std::nullopt;  // EEXIST comes first.
  if (place.cover != nullptr && place.cover->kind == Kind::kHide) {
    // A hidden name stays in its folder.
    if (intent == Intent::kLook && place.cover->target == file.path) return std::nullopt;
    if (intent == Intent::kRead && place.cover->ShowsContent()) return std::nullopt;
    return FileDenial{Reason::kHidden, *place.cover};
  }
  const bool creates = !file.exists && MayCreate(intent) && type_of_(ParentOf(file.path)) != 0;
  if (root_ == Root::kHosts && mount.kind == Kind::kSkeleton) {
    if (intent == Intent::kLook) return std::nullopt;
    return JudgeUnmounted(file, intent, mount);
  }
  if (!file.exists && (!creates || mount.kind == Kind::kSkeleton)) {
    if (intent == Intent::kLook || intent == Intent::kExecute) {
      if (std::optional<FileDenial> denial = JudgeProgramSearch(file.path, mount)) return denial;
    }
    if (!ReplacesHostFiles(mount) || IsInOwnFolder(file.path, mount)) return std::nullopt;
    return JudgeUnmounted(file, intent, mount);
  }
  if (intent == Intent::kExecute && mount.noexec) return FileDenial{Reason::kNoexec, mount};
  // In a writable mount the socket may be the workload's own.
  if (intent == Intent::kConnect && mount.kind == Kind::kBind && !mount.writable &&
      type_of_(file.path) == S_IFSOCK) {
    return FileDenial{Reason::kNotMounted, mount, Rebase(file.path, mount.target, mount.source)};
  }
  return Writes(intent) ? JudgeWrite(file, intent, place) : std::nullopt;
}

std::optional<FileDenial> FileJudge::JudgeProgramSearch(const std::string& path,
                                                        const MountStep& mount) const {
  if (!path.starts_with(kUsualPrograms) || ParentOf(path) != kUsualPrograms) return std::nullopt;
  if (root_ == Root::kInGuest) return FileDenial{Reason::kNotOnPath, mount};
  std::optional<std::string> program = FindOnPath(LeafOf(path));
  if (!program || *program == path) return std::nullopt;
  return FileDenial{Reason::kNotOnPath, mount, std::move(*program)};
}

// The folders in a tmpfs are the workload's own, except those on the way to a mount.
bool FileJudge::IsInOwnFolder(const std::string& path, const MountStep& mount) const {
  if (!mount.writable || IsCredential(path)) return false;
  std::string outermost;
  for (std::string folder = ParentOf(path);
       folder.size() > mount.target.size() && !folders_above_mounts_.contains(folder);
       folder = ParentOf(folder)) {
    outermost = folder;
  }
  return !outermost.empty() && type_of_(outermost) == S_IFDIR;
}

std::optional<FileDenial> FileJudge::JudgeUnmounted(const Lookup& file, Intent intent,
                                                    const MountStep& mount) const {
  if (root_ == Root::kInGuest) return FileDenial{Reason::kNotMounted, mount};
  // A new name needs its folder mounted, and so does the removal of an old one.
  const bool exists = TypeOnHost(file.path) != 0;
  if (exists && intent != Intent::kRemove && intent != Intent::kReplace)
    return FileDenial{Reason::kNotMounted, mount, file.path};
  std::string parent = ParentOf(file.path);
  if (exists || (MayCreate(intent) && TypeOnHost(parent) == S_IFDIR))
    return FileDenial{Reason::kNotMounted, mount, std::move(parent)};
  if (MayCreate(intent) && type_of_(parent) == S_IFDIR) return FileDenial{Reason::kReadOnly, mount};
  return std::nullopt;
}

std::optional<FileDenial> FileJudge::JudgeWrite(const Lookup& file, Intent intent,
                                                const Place& place) const {
  const bool moves = intent == Intent::kRemove || intent == Intent::kReplace;
  const bool is_protected = place.cover != nullptr && (place.cover->kind != Kind::kPin || moves);
  if (!is_protected && place.mount->writable) {
    if (!moves || file.path != place.mount->target || root_ == Root::kHosts) return std::nullopt;
    return FileDenial{Reason::kMountPoint, *place.mount};
  }
  if (file.exists && (intent == Intent::kWrite || intent == Intent::kWriteOrCreate) &&
      type_of_(file.path) != S_IFREG) {
    return std::nullopt;  // A read-only mount does not stop writes to a device or a pipe.
  }
  if (place.mount->kind == Kind::kDevpts) return std::nullopt;
  if (is_protected) return FileDenial{Reason::kProtected, *place.cover};
  return FileDenial{Reason::kReadOnly, *place.mount};
}

}  // namespace cordon::enforcer
