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
  // Written once for each disk, after its "MAJOR:MINOR" and a space.
  std::vector<CgroupSetting> v2_each_disk;
  std::vector<CgroupSetting> v1_each_disk;
};

// The `cpu` limit in the kernel's form, in microseconds.
struct CpuQuota {
  uint64_t quota;
  uint64_t period;
};
CpuQuota CpuQuotaOf(uint64_t thousandths);

// Covers `memory`, `swap`, `cpu`, `pids` and `io`. Fails on a value that the kernel would refuse.
llvm::Expected<CgroupSettings> CgroupSettingsFor(const Limits& limits);

}  // namespace cordon
