#include "runtime-enforcer/sandbox/user_namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cerrno>

#include "support/files.h"
#include "support/helpers.h"
#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

bool SettingIs(const std::string& name, const std::string& value) {
  return ToOptional(ReadFile("/proc/sys/" + name, 64)) == value + "\n";
}

std::string Diagnosis(int error) {
  if (error == ENOSPC) {
    for (const std::string kind : {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
      const std::string name = "max_" + kind + "_namespaces";
      if (SettingIs("user/" + name, "0"))
        return "a sysctl allows no such namespace; run `sysctl user." + name + "=10000`";
    }
    return "this user may make no more namespaces; raise the sysctl user.max_user_namespaces or "
           "its siblings";
  }
  // Neither switch applies to root.
  if (::geteuid() != 0 && SettingIs("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    const auto program = ToOptional(FindCordon());
    return "AppArmor restricts user namespaces here; give " + Quoted(program.value_or("cordon")) +
           " a profile with `userns,`, or run `sysctl "
           "kernel.apparmor_restrict_unprivileged_userns=0`";
  }
  if (::geteuid() != 0 && SettingIs("kernel/unprivileged_userns_clone", "0"))
    return "user namespaces are off here; run `sysctl kernel.unprivileged_userns_clone=1`";
  return "a container or chroot around Cordon may forbid user namespaces; let it make them";
}

}  // namespace

llvm::Error EnterOwnNamespaces() {
  const auto same = [](uint32_t id) {
    return std::to_string(id) + " " + std::to_string(id) + " 1";
  };
  const std::vector<std::pair<std::string, std::string>> files = {
      {"setgroups", "deny"}, {"uid_map", same(::geteuid())}, {"gid_map", same(::getegid())}};
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return SysError("make", "a user namespace");
  for (const auto& [name, text] : files) {
    const UniqueFd file(::open(("/proc/self/" + name).c_str(), O_WRONLY | O_CLOEXEC));
    if (!file) return SysError("open", name);
    CORDON_TRY(WriteAll(file.get(), text, name));
  }
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
    return SysError("isolate", "the mounts");
  return llvm::Error::success();
}

std::string WhyNoUserNamespaces(int error) {
  if (error != EPERM && error != EACCES && error != ENOSPC) return "";
  return "; " + Diagnosis(error) + ", or use a policy with `isolation process`";
}

}  // namespace cordon::enforcer
