// Where the cgroups of this process are, as folders.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "runtime-enforcer/sandbox/mount_table.h"
#include "support/error.h"

namespace cordon::enforcer {

struct OwnCgroups {
  std::string v2;  // Empty where it is not mounted.
  // By controller, of those that are bound to v1. Empty where the hierarchy is not mounted.
  std::map<std::string, std::string> v1;

  // `membership` is the text of /proc/self/cgroup.
  static OwnCgroups Parse(std::string_view membership, const MountTable& table);
  static llvm::Expected<OwnCgroups> Read();
};

}  // namespace cordon::enforcer
