// A policy's limits as the files of a cgroup.
#pragma once

#include <string>
#include <vector>

#include "compiler/policy/policy.h"
#include "support/error.h"

namespace cordon {

struct CgroupSetting {
  std::string file;  // "memory.max". What precedes the first dot is the controller.
  std::string value;
};

// Each list is in the order in which a new cgroup accepts it.
struct CgroupSettings {
  std::vector<CgroupSetting> v2;
  std::vector<CgroupSetting> v1;
};

// Covers `memory`, `cpu` and `pids`. Fails on a value that the kernel would refuse.
llvm::Expected<CgroupSettings> CgroupSettingsFor(const Limits& limits);

}  // namespace cordon
