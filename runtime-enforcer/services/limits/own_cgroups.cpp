#include "runtime-enforcer/services/limits/own_cgroups.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "runtime-enforcer/sandbox/host.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

// Every distribution and container engine names a v1 mount after its controllers.
bool Serves(const HostMount& mount, llvm::StringRef controller) {
  if (controller.empty()) return mount.type == "cgroup2";
  const llvm::StringRef name = llvm::StringRef(mount.point).rsplit('/').second;
  return mount.type == "cgroup" && llvm::is_contained(llvm::split(name, ','), controller);
}

std::string FolderOf(llvm::StringRef group, llvm::StringRef controller, const MountTable& table) {
  if (IsWithin(group, "/..")) return "";  // Outside this cgroup namespace.
  for (const HostMount& mount : table.mounts()) {
    if (Serves(mount, controller) && IsWithin(group, mount.root))
      return Rebase(group.str(), mount.root, mount.point);
  }
  return "";
}

}  // namespace

OwnCgroups OwnCgroups::Parse(std::string_view membership, const MountTable& table) {
  OwnCgroups own;
  for (const llvm::StringRef line : llvm::split(membership, '\n')) {
    const auto [controllers, group] = line.split(':').second.split(':');
    if (group.empty()) continue;
    if (controllers.empty()) {
      own.v2 = FolderOf(group, "", table);
      continue;
    }
    for (const llvm::StringRef controller : llvm::split(controllers, ','))
      own.v1[controller.str()] = FolderOf(group, controller, table);
  }
  return own;
}

llvm::Expected<OwnCgroups> OwnCgroups::Read() {
  CORDON_ASSIGN(const std::string membership, ReadFile("/proc/self/cgroup", 1 << 20));
  CORDON_ASSIGN(const MountTable table, MountTable::Read());
  return Parse(membership, table);
}

}  // namespace cordon::enforcer
