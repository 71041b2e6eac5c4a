#include "runtime-enforcer/monitor/observe/folder_renames.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime-enforcer/os/movable_folder.h"
#include "runtime-enforcer/sandbox/host.h"
#include "support/child_process.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

bool HasLowerLayers(const MountStep& step) {
  return !step.layers.empty() || !step.saved_layers.empty();
}

// False for a folder that the workload made.
bool MayBeInLowerLayer(const MountStep& mount, const std::string& path) {
  const auto has_it = [&](const std::string& layer) {
    struct stat status;
    return ::lstat(Rebase(path, mount.target, layer).c_str(), &status) == 0 || errno == EACCES;
  };
  return (!mount.layers.empty() && has_it(mount.source)) ||
         std::ranges::any_of(mount.saved_layers, has_it);
}

}  // namespace

FolderRenames::FolderRenames(const std::vector<MountStep>& steps, pid_t process) : steps_(steps) {
  if (std::ranges::none_of(steps, HasLowerLayers)) return;
  const std::string path = "/proc/" + std::to_string(process) + "/ns/mnt";
  mounts_.Reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

const MountStep* FolderRenames::MountOf(const std::string& path) const {
  const MountStep* inmost = nullptr;
  for (const MountStep& step : steps_) {
    if (step.IsCover() || !IsWithin(path, step.target)) continue;
    if (inmost == nullptr || step.target.size() >= inmost->target.size()) inmost = &step;
  }
  return inmost;
}

void FolderRenames::Prepare(const LiveView& view, const NameGate* gate, const std::string& from,
                            const std::string& to) const {
  if (!mounts_ || IsWithin(to, from) || !S_ISDIR(view.TypeOf(from))) return;
  const MountStep* const mount = MountOf(from);
  if (mount == nullptr || mount->target == from || mount != MountOf(to) ||
      !MayBeInLowerLayer(*mount, from)) {
    return;
  }
  const UniqueFd parent = view.Open(ParentOf(from), false);
  const UniqueFd owner(::ioctl(mounts_.get(), NS_GET_USERNS));
  const auto in_sandbox = [&] {
    if (::setns(owner.get(), CLONE_NEWUSER) != 0 || ::setns(mounts_.get(), CLONE_NEWNS) != 0)
      return 1;
    MakeMovable(parent.get(), LeafOf(from), [&](const std::string& within) {
      return gate != nullptr && gate->IsHidden(ChildOf(from, within));
    });
    return 0;
  };
  // In its own session, so that no signal for the monitor stops it halfway.
  auto child = ToOptional(ChildProcess::Fork(
      in_sandbox, {.group = ChildOptions::Group::kOwnSession, .keep_signals = true}));
  if (child) llvm::consumeError(child->Wait().takeError());
}

}  // namespace cordon::enforcer
