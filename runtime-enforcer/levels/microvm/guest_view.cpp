#include "runtime-enforcer/levels/microvm/guest_view.h"

#include <algorithm>

#include "runtime-enforcer/protocols/microvm/guest_order.h"
#include "runtime-enforcer/sandbox/cover_names.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

using Kind = MountStep::Kind;

// The archive with the files that the private folders start with.
constexpr const char* kArchivePath = "/dev/saved-files";

bool CoversProc(const MountStep& step) { return step.IsCover() && IsWithin(step.target, "/proc"); }

// The monitor lets git replace or remove these, and a mount in the guest would be in the way.
bool IsLeftToPorter(const MountStep& step, const std::vector<MountStep>& steps) {
  if (!step.IsCover() || step.ShowsContent()) return step.ShowsContent();
  if (!Providing(steps, step.target).layers.empty()) return GitFileOf(step) == GitFile::kConfig;
  return GitFileOf(step) != GitFile::kNone ||
         (step.kind == Kind::kPin && step.is_folder && step.origin.file == kGitPolicyFile);
}

}  // namespace

std::vector<MountStep> PorterView(std::vector<MountStep> steps, const std::string& porter) {
  std::erase_if(steps,
                [](const MountStep& step) { return CoversProc(step) && step.target != kPinStack; });
  std::string archive;
  for (MountStep& step : steps) {
    if (step.kind != Kind::kTmpfs && step.kind != Kind::kProc) continue;
    if (!step.saved_layers.empty()) archive = std::exchange(step.saved_layers, {}).front();
    step.kind = Kind::kSkeleton;
    step.writable = false;
    step.mode = "0755";
  }
  std::vector<MountStep> own = {
      {.kind = Kind::kSkeleton,
       .target = kPinStack,
       .make_target = true,
       .unmounted = true,
       .buried = true},
      {.source = porter, .target = kPorterPath, .is_folder = false, .make_target = true}};
  if (!archive.empty()) {
    own.push_back(
        {.source = archive, .target = kArchivePath, .is_folder = false, .make_target = true});
  }
  steps.insert(std::ranges::find_if(steps, &MountStep::IsCover), own.begin(), own.end());
  return steps;
}

std::vector<MountStep> GuestView(const std::vector<MountStep>& steps, const std::string& root) {
  std::vector<MountStep> view;
  for (MountStep step : steps) {
    if (CoversProc(step) || IsLeftToPorter(step, steps)) continue;
    step.layers.clear();
    if (!std::exchange(step.saved_layers, {}).empty() && step.kind == Kind::kTmpfs)
      step.saved_layers = {vm::kHostFiles + std::string(kArchivePath)};
    if (step.buried) {
      // The porter cannot reach it. The hidden folder may exist only because it was made for this.
      const bool nested = std::ranges::any_of(steps, [&](const MountStep& other) {
        return other.buried && other.target != step.target && IsWithin(step.target, other.target);
      });
      if (nested || !step.make_target) continue;
      if (step.kind == Kind::kBind) {
        step.kind = step.is_folder ? Kind::kSkeleton : Kind::kFile;
        step.source.clear();
      }
    } else if (step.kind == Kind::kBind && step.IsSystem() && IsWithin(step.source, "/sys")) {
      step.source = step.target;  // The processors that matter are the guest's.
    } else if (step.kind == Kind::kBind) {
      step.source = step.is_root ? root : vm::kHostFiles + (step.target == "/" ? "" : step.target);
    }
    view.push_back(std::move(step));
  }
  return view;
}

std::vector<std::string> CachingArguments(const std::vector<MountStep>& steps) {
  std::vector<std::string> words;
  for (const MountStep& step : steps) {
    if (step.IsCover()) continue;
    const bool changes = step.kind == Kind::kBind && !step.IsSystem();
    words.push_back((changes ? "-" : "+") + step.target);
  }
  return words;
}

}  // namespace cordon::enforcer
