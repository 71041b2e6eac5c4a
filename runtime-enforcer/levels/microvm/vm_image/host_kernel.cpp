#include "runtime-enforcer/levels/microvm/vm_image/host_kernel.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "audit/store/layout.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr std::array kModuleFolders = {"/usr/lib/modules/", "/lib/modules/"};

// Sorted with the newest first.
std::vector<std::string> InstalledReleases(const std::string& root) {
  std::vector<std::string> releases;
  for (const char* const folder : kModuleFolders) {
    const auto real = ToOptional(RealPath(root + folder));
    const auto entries = real ? ToOptional(ListFolder(*real)) : std::nullopt;
    if (!entries) continue;
    for (const FolderEntry& entry : *entries) releases.push_back(entry.name);
  }
  std::ranges::sort(releases, [](llvm::StringRef one, llvm::StringRef other) {
    return one.compare_numeric(other) > 0;
  });
  return releases;
}

}  // namespace

std::string RunningRelease() {
  utsname system{};
  ::uname(&system);
  return system.release;
}

llvm::Expected<std::string> FindHostKernel(const std::string& root, const std::string& running) {
  std::vector<std::string> releases = InstalledReleases(root);
  std::ranges::stable_partition(releases, [&](const auto& release) { return release == running; });
  for (const std::string& release : releases) {
    CORDON_ASSIGN(const std::string modules, FindHostModules(root, release));
    std::string unreadable;
    for (const std::string& path :
         {modules + "/vmlinuz", ChildOf(root + "/boot", "vmlinuz-" + release)}) {
      if (::access(path.c_str(), R_OK) == 0) return path;
      if (errno == EACCES) unreadable = path;
    }
    if (unreadable.empty()) continue;
    return MakeError("only root can read this host's kernel; run `sudo install -m 644 " +
                     Printable(unreadable) +
                     " vmlinuz` and then `cordon vm prepare --kernel ./vmlinuz`");
  }
  return MakeError(
      "this host has no kernel in /usr/lib/modules or /boot; install the distribution's, or run "
      "`cordon vm prepare --kernel ./FILE --modules FOLDER`");
}

llvm::Expected<std::string> FindHostModules(const std::string& root, const std::string& release) {
  for (const char* const folder : kModuleFolders) {
    std::string path = std::string(root).append(folder).append(release);
    if (!release.empty() && audit::Exists(path)) return path;
  }
  return MakeError("this host has no modules for the kernel " + Quoted(release) +
                   "; name their folder with --modules, or give `--modules none` if the kernel has "
                   "its drivers built in");
}

}  // namespace cordon::enforcer
