#include "runtime-enforcer/run/home_mounts.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime-enforcer/sandbox/file_view.h"
#include "support/accounts.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

bool IsMeant(const Mount& mount, const Policy& policy) {
  const auto waives = [&](const Waiver& waiver) {
    return waiver.lint == "writable-home" &&
           (waiver.origin.policy == mount.origin.policy ||
            Overrides(policy.lineage, waiver.origin, mount.origin));
  };
  const auto gave_it = [&](const Param& param) {
    return param.value && Normalised(*param.value) == mount.source.ToString();
  };
  const bool is_spelled_out = mount.source.base != Path::Base::kCurrent &&
                              mount.source.rest.empty() &&
                              std::ranges::none_of(policy.params, gave_it);
  return is_spelled_out || std::ranges::any_of(policy.waivers, waives);
}

// By identity and not by name, because a bind mount gives a folder a second path.
bool Holds(const struct stat& source, std::string folder) {
  for (struct stat status;; folder = ParentOf(folder)) {
    if (::stat(folder.c_str(), &status) == 0 && status.st_dev == source.st_dev &&
        status.st_ino == source.st_ino)
      return true;
    if (folder == "/") return false;
  }
}

// Both, because ssh goes by the password file.
std::vector<std::string> RealHomes(const Host& host) {
  std::vector<std::string> homes;
  for (const std::string& home : {host.home, LocalAccount(::geteuid()).value_or(Account()).home}) {
    std::optional<std::string> real =
        home.starts_with('/') ? ToOptional(RealPath(home)) : std::nullopt;
    if (real && std::ranges::count(homes, *real) == 0) homes.push_back(std::move(*real));
  }
  return homes;
}

}  // namespace

llvm::Error RefuseHomeMounts(const Policy& policy) {
  std::optional<Host> host;
  std::vector<std::string> homes;
  for (const Mount& mount : policy.mounts) {
    if ((mount.kind != MountKind::kWrite && mount.kind != MountKind::kOverlay) ||
        IsMeant(mount, policy))
      continue;
    if (!host) {
      CORDON_ASSIGN(host, Host::Current());
      homes = RealHomes(*host);
    }
    // The level reports a source that cannot be found.
    const std::string source = ToOptional(host->Expand(mount.source)).value_or("");
    struct stat status;
    if (::stat(source.c_str(), &status) != 0) continue;
    for (const std::string& home : homes) {
      if (!Holds(status, home)) continue;
      return At(
          mount.origin,
          MakeError("this mount would let the workload change your home folder, " + Quoted(home) +
                    ", with its keys and start-up files; give it a project's folder, or write "
                    "in the policy: waive writable-home \"REASON\""));
    }
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
