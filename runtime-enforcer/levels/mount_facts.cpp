#include "runtime-enforcer/levels/mount_facts.h"

#include <algorithm>

#include "compiler/analysis/ceilings.h"

namespace cordon::enforcer {
namespace {

// As a policy would say it. Empty for what is only the sandbox's own machinery.
std::string_view KindName(const MountStep& step) {
  using Kind = MountStep::Kind;
  if (step.IsCover()) {
    if (step.kind == Kind::kPin || step.target.starts_with("/proc/")) return "";
    return step.kind == Kind::kHide ? "hide" : "protect";
  }
  if (step.origin.file.empty()) return "";
  if (step.is_root) return "root";
  if (step.is_kept) return "keep";
  if (!step.layers.empty()) return "overlay";
  switch (step.kind) {
    case Kind::kTmpfs:
      return "tmpfs";
    case Kind::kDevice:
      return "device";
    case Kind::kSocket:
      return "socket";
    case Kind::kFile:
      return "file";
    default:
      return step.writable ? "write" : "read";
  }
}

}  // namespace

std::vector<audit::MountFacts> DescribeMounts(const std::vector<MountStep>& steps) {
  std::vector<audit::MountFacts> facts;
  for (const MountStep& step : steps) {
    const std::string_view kind = KindName(step);
    if (kind.empty()) continue;
    facts.push_back({std::string(kind),
                     step.kind == MountStep::Kind::kFile || step.IsCover() ? "" : step.source,
                     step.target, step.origin.ToString(), step.noexec});
  }
  return facts;
}

llvm::Error CheckCeilings(const Policy& policy, const std::vector<MountStep>& steps) {
  if (policy.ceilings.empty()) return llvm::Error::success();
  const auto source_of = [&](const Mount& mount, const std::string& /*written*/) {
    const auto step = std::ranges::find(steps, mount.origin, &MountStep::origin);
    return step == steps.end() ? std::nullopt : std::optional(step->source);
  };
  return CheckCeilingsAtLaunch(policy, Places::Current(), source_of);
}

}  // namespace cordon::enforcer
