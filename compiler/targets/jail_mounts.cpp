#include "compiler/targets/jail_mounts.h"

#include <algorithm>
#include <map>

#include "support/files.h"
#include "support/text.h"

namespace cordon {
namespace {

JailMount FromRule(const ViewMount& mount, const View& view) {
  const Mount& rule = mount.rule;
  JailMount made{.source = mount.source,
                 .target = mount.target,
                 .writable = rule.kind == MountKind::kWrite || rule.kind == MountKind::kTmpfs,
                 .noexec = rule.noexec,
                 .optional = rule.optional,
                 .origin = rule.origin};
  if (rule.kind == MountKind::kDevice) made.kind = JailMount::Kind::kDevice;
  if (rule.kind == MountKind::kFile) {
    made.kind = JailMount::Kind::kFile;
    made.content = rule.content;
  }
  if (rule.kind == MountKind::kTmpfs) {
    made.kind = JailMount::Kind::kTmpfs;
    made.options = mount.target == view.home ? "mode=0777" : "mode=1777";
    if (rule.size) {
      // An empty file takes about 1 KiB of the kernel's memory, which the size does not count.
      made.options += ",size=" + std::to_string(*rule.size) +
                      ",nr_inodes=" + std::to_string(std::max<uint64_t>(*rule.size / 1024, 1024));
    }
  }
  return made;
}

void Answer(Emission& out, const Mount& rule) {
  if (rule.kind == MountKind::kOverlay) {
    out.Cannot(rule, Feature::kOverlay, kNoOverlay);
    return;
  }
  out.Enforced(rule);
  for (const Feature option : {Feature::kNoexec, Feature::kTmpfsSize, Feature::kOptionalMounts}) {
    out.Enforced({rule, option});
  }
}

void AddCover(const ViewCover& cover, std::map<std::string, JailMount>& mounts) {
  const JailMount bind{.source = cover.source,
                       .target = cover.target,
                       .noexec = cover.noexec,
                       .optional = cover.MayBeAbsent() && !cover.source.empty()};
  JailMount& mount = mounts.try_emplace(cover.target, bind).first->second;
  mount.writable = false;
  mount.origin = cover.rule.origin;
  if (cover.rule.kind == Cover::Kind::kProtect) return;
  if (mount.kind == JailMount::Kind::kFile)
    mount.source = "/dev/null";  // A file can be hidden only by mounting another file.
  mount.kind = JailMount::Kind::kMask;
}

// Whether `above` already provides `mount`. For example, `read "/etc"` provides std.base's
// /etc/os-release, which is a link that nsjail could not mount on.
bool AlreadyShows(const JailMount& above, const JailMount& mount) {
  const auto is_plain = [](const JailMount& each) {
    return each.kind == JailMount::Kind::kBind && !each.writable && !each.noexec &&
           each.source == each.target;
  };
  return is_plain(above) && is_plain(mount);
}

}  // namespace

ContainerMount ToContainerMount(const JailMount& mount) {
  return {.kind = mount.kind,
          .target = mount.target,
          .source = mount.source,
          .writable = mount.writable,
          .noexec = mount.noexec};
}

JailMount ToJailMount(const ContainerMount& mount) {
  return {.kind = mount.kind,
          .source = mount.source,
          .target = mount.target,
          .options = mount.kind == JailMount::Kind::kTmpfs ? "mode=1777" : "",
          .writable = mount.writable,
          .noexec = mount.noexec};
}

const JailMount* MountAbove(const std::vector<JailMount>& mounts, const std::string& path) {
  const auto found = std::find_if(mounts.rbegin(), mounts.rend(), [&](const JailMount& mount) {
    return mount.target != path && IsWithin(path, mount.target);
  });
  return found == mounts.rend() ? nullptr : &*found;
}

std::vector<JailMount> JailMounts(Emission& out, const View& view) {
  std::map<std::string, JailMount> by_target;
  for (const ViewMount& mount : view.mounts) {
    by_target[mount.target] = FromRule(mount, view);
    Answer(out, mount.rule);
  }
  for (const ViewCover& cover : view.covers) {
    AddCover(cover, by_target);
    out.Enforced(cover.rule);
  }
  AddsSocketsInMounts(out, view);
  std::set<std::string> pins;
  for (const ViewPin& pin : view.pins) {
    const JailMount bind{.source = pin.source,
                         .target = pin.target,
                         .writable = true,
                         .noexec = pin.noexec,
                         .optional = true};
    if (by_target.try_emplace(pin.target, bind).second) pins.insert(pin.target);
  }

  std::vector<JailMount> mounts;
  for (auto& [target, mount] : by_target) {
    const JailMount* const above = MountAbove(mounts, target);
    if (above != nullptr && above->kind == JailMount::Kind::kMask) continue;
    // In a read-only mount nothing can be renamed, and a pin would make its folder writable.
    if (pins.contains(target) && (above == nullptr || !above->writable)) continue;
    if (above != nullptr && AlreadyShows(*above, mount)) continue;
    mounts.push_back(std::move(mount));
  }
  return mounts;
}

llvm::Error RequireExecve(const Emission& out) {
  const SyscallRules& rules = out.policy().syscalls;
  if (GrantOf(rules, "execve")) return llvm::Error::success();
  const auto rule = std::ranges::find_if(rules.rules, [](const SyscallRule& each) {
    return each.syscall == "execve" && !LetsRun(each.verdict.action);
  });
  return out.Refuse(rule == rules.rules.end() ? rules.fallback.origin : rule->origin,
                    "loads the filter before it starts the command, so the policy must allow "
                    "execve; std.base does");
}

}  // namespace cordon
