#include "runtime-enforcer/monitor/observe/file_judge.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/host_tree.h"
#include "runtime-enforcer/sandbox/policy_string.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;
using Reason = FileDenial::Reason;

mode_t TypeOnHost(const std::string& path) {
  struct stat status;
  return ::fstatat(AT_FDCWD, path.c_str(), &status, AT_NO_AUTOMOUNT) == 0 ? status.st_mode & S_IFMT
                                                                          : 0;
}

// Whether the step stands where the host has other files.
bool ReplacesHostFiles(const MountStep& step) {
  return step.kind == Kind::kSkeleton || step.kind == Kind::kTmpfs || step.is_root;
}

std::string AddMount(std::string_view verb, const std::string& source, const std::string& target) {
  const std::optional<std::string> from = PolicyString(source);
  const std::optional<std::string> at = PolicyString(target);
  if (!from || !at) return "to allow it, mount a folder above it";
  return "to allow it, add to mounts { }: " + std::string(verb) + " " + *from +
         (source == target ? "" : " at " + *at);
}

}  // namespace

std::string_view ReasonName(Reason reason) {
  constexpr std::array<std::string_view, 5> kNames = {"hidden", "protected", "read-only",
                                                      "not-mounted", "noexec"};
  return kNames[static_cast<size_t>(reason)];
}

FileJudge::FileJudge(const std::vector<MountStep>& steps, TypeOf type_of, Root root)
    : type_of_(std::move(type_of)), root_(root) {
  for (const MountStep& step : steps) {
    if (step.kind == Kind::kSymlink) continue;
    Place& place = places_[step.target];
    if (!step.IsCover()) {
      place.mount = &step;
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
    return FileDenial{Reason::kHidden, *place.cover};
  }
  const bool creates = !file.exists && MayCreate(intent) && type_of_(ParentOf(file.path)) != 0;
  if (root_ == Root::kHosts && mount.kind == Kind::kSkeleton) {
    if (intent == Intent::kLook) return std::nullopt;
    return JudgeUnmounted(file, intent, mount);
  }
  if (!file.exists && (!creates || mount.kind == Kind::kSkeleton)) {
    if (ReplacesHostFiles(mount)) return JudgeUnmounted(file, intent, mount);
    return std::nullopt;
  }
  if (intent == Intent::kExecute && mount.noexec) return FileDenial{Reason::kNoexec, mount};
  // In a writable mount the socket may be the workload's own.
  if (intent == Intent::kConnect && mount.kind == Kind::kBind && !mount.writable &&
      type_of_(file.path) == S_IFSOCK) {
    return FileDenial{Reason::kNotMounted, mount, Rebase(file.path, mount.target, mount.source)};
  }
  return Writes(intent) ? JudgeWrite(file, intent, place) : std::nullopt;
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
  if (!is_protected && place.mount->writable) return std::nullopt;
  if (file.exists && (intent == Intent::kWrite || intent == Intent::kWriteOrCreate) &&
      type_of_(file.path) != S_IFREG) {
    return std::nullopt;  // A read-only mount does not stop writes to a device or a pipe.
  }
  if (place.mount->kind == Kind::kDevpts) return std::nullopt;
  if (is_protected) return FileDenial{Reason::kProtected, *place.cover};
  return FileDenial{Reason::kReadOnly, *place.mount};
}

std::string FileRemedy(const FileDenial& denial, const std::string& path, Intent intent) {
  const MountStep& step = denial.step;
  const std::string rule = step.origin.ToString();
  if (denial.reason == Reason::kNotMounted) {
    if (Writes(intent) && (denial.host_path == "/" || denial.host_path == "/dev"))
      return "to allow it, write to a folder that the policy mounts";
    if (denial.host_path == "/dev") return "to allow it, add a `device` for each one that it needs";
    const mode_t type = TypeOnHost(denial.host_path);
    std::string_view verb = Writes(intent) ? "write" : "read";
    if (type == S_IFSOCK) verb = "socket";
    if (type == S_IFCHR || type == S_IFBLK) verb = "device";
    return AddMount(verb, denial.host_path, type == S_IFSOCK ? path : denial.host_path);
  }
  if (step.IsCover() && IsBuiltIn(step.origin)) {
    const std::string part =
        llvm::StringRef(step.origin.file).split('/').second.split('.').first.str();
    return "to allow it, extend the other parts of the library without std." + part;
  }
  if (step.kind == Kind::kPin) return "to allow it, remove the rules that cover something in it";
  if (step.origin.file.empty()) return "no rule can allow it: it is the sandbox's or Cordon's own";
  if (step.IsCover()) return "to allow it, remove " + rule;
  if (denial.reason == Reason::kNoexec) return "to allow it, remove `noexec` from " + rule;
  if (step.kind != Kind::kBind || ReplacesHostFiles(step)) return "to allow it, replace " + rule;
  const std::string on_host = Rebase(path, step.target, step.source);
  const bool needs_folder =
      TypeOnHost(on_host) == 0 || intent == Intent::kRemove || intent == Intent::kReplace;
  const std::string target = needs_folder && path != step.target ? ParentOf(path) : path;
  if (target == step.target && !IsBuiltIn(step.origin))
    return "to allow it, change `read` to `write` at " + rule;
  return AddMount("write", Rebase(target, step.target, step.source), target);
}

}  // namespace cordon::enforcer
