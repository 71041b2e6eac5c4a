#include "runtime-enforcer/sandbox/launch_failure.h"

#include <unistd.h>

#include <cstring>

#include "runtime-enforcer/sandbox/user_namespaces.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

std::string Prefix(const Origin& origin) {
  return origin.file.empty() ? "" : Printable(origin.ToString()) + ": ";
}

std::string ExplainMount(const LaunchFailure& failure, const MountStep& step) {
  std::string text = Prefix(step.origin);
  text += step.IsCover() ? "cannot cover " : "cannot mount ";
  if (step.ShowsHostFiles() && step.source != step.target) text += Quoted(step.source) + " at ";
  text += Quoted(step.target) + ": " + std::strerror(failure.error);
  if (failure.error == EACCES && ::geteuid() == 0)
    text +=
        "; the sandbox has no right to enter another user's folders, so run Cordon as that user";
  if (!step.layers.empty() && failure.error == EINVAL) {
    text +=
        "; an overlay keeps its writes in the store, so CORDON_HOME must be on a local file "
        "system with user extended attributes, such as ext4, XFS or Btrfs";
  }
  if (failure.error == ENOSYS) text += "; level namespace needs Linux 5.12 or later";
  if (step.kind == MountStep::Kind::kProc && failure.error == EPERM) {
    text += "; parts of the host's /proc are covered, as they are in most containers";
  }
  return text;
}

}  // namespace

LaunchStatus RunHooks(const LaunchSpec& spec, ChildHook::When when) {
  for (size_t i = 0; i < spec.hooks.size(); ++i) {
    if (spec.hooks[i].when == when && !spec.hooks[i].run())
      return LaunchFailure{LaunchStep::kHook, errno, static_cast<int32_t>(i)};
  }
  return std::nullopt;
}

std::string Explain(const LaunchFailure& failure, const LaunchSpec& spec) {
  const std::string reason = std::string(": ") + std::strerror(failure.error);
  const std::string command = Quoted(spec.argv.front());
  switch (failure.step) {
    case LaunchStep::kCreateNamespaces:
    case LaunchStep::kMapIds:
    case LaunchStep::kIsolateMounts:
    case LaunchStep::kLockMounts:
      return "cannot set up the sandbox's namespaces" + reason + WhyNoUserNamespaces(failure.error);
    case LaunchStep::kMount:
      return ExplainMount(failure, spec.mounts.at(failure.mount));
    case LaunchStep::kPivotRoot:
      return "cannot enter the sandbox's root" + reason;
    case LaunchStep::kNetwork:
      return "cannot set the sandbox's host name and loopback interface" + reason;
    case LaunchStep::kTerminal:
      return "cannot make the sandbox's session and terminal" + reason;
    case LaunchStep::kStreams:
      return "cannot reopen a standard stream through a read-only mount" + reason;
    case LaunchStep::kStartWorkload:
      return "cannot start the workload's process" + reason;
    case LaunchStep::kLimitFiles:
      return "cannot limit open files" + reason;
    case LaunchStep::kCapabilities:
      return "cannot set the workload's capabilities" + reason;
    case LaunchStep::kLandlock:
      return "cannot apply the Landlock rules" + reason;
    case LaunchStep::kWorkdir:
      return Prefix(spec.workdir.origin) + "cannot enter the workdir " +
             Quoted(spec.workdir.value) + reason + "; it must be a folder that the policy mounts";
    case LaunchStep::kFilter:
      return "cannot load the seccomp filter" + reason;
    case LaunchStep::kFindCommand:
      if (failure.error == ENOENT) return command + " was not found in the sandbox";
      return "cannot execute " + command + reason;
    case LaunchStep::kExecute:
      if (failure.error != ENOENT) return "cannot execute " + command + reason;
      return command + " exists, but its loader or interpreter is not in the sandbox";
    case LaunchStep::kHook:
      return "cannot " + spec.hooks.at(failure.mount).doing + reason;
    case LaunchStep::kSupervise:
      break;
  }
  return "the sandbox's init could not go on" + reason;
}

}  // namespace cordon::enforcer
