#include "runtime-enforcer/limits/limits_service.h"

#include "runtime-enforcer/limits/cgroup_service.h"
#include "runtime-enforcer/limits/file_size_service.h"
#include "runtime-enforcer/limits/output_service.h"

namespace cordon::enforcer {

void AddLimitsServices(const Job& job, Services& services) {
  const Limits& limits = job.policy.limits;
  // A guest has the cgroups itself.
  if (job.level != Isolation::kMicrovm) services.push_back(MakeCgroupService());
  const bool in_gvisor = job.level == Isolation::kGvisor;
  if (limits.file_size) {
    services.push_back(MakeFileSizeService(
        *limits.file_size, in_gvisor ? audit::Basis::kGuest : audit::Basis::kEnforced));
  }
  if (limits.output) services.push_back(MakeOutputService(*limits.output));
}

}  // namespace cordon::enforcer
