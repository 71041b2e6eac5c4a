#include "runtime-enforcer/services/limits/limits_service.h"

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/services/limits/cgroup_service.h"
#include "runtime-enforcer/services/limits/file_size_service.h"
#include "runtime-enforcer/services/limits/output_service.h"

namespace cordon::enforcer {
namespace {

// The sizes in `vm` are limits that only a virtual machine can enforce.
class NoMachine final : public Service {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup) override {
    Refusals refusals(setup.accept);
    const auto refuse = [&](const std::optional<Setting<uint64_t>>& size, const std::string& name,
                            Feature feature) {
      if (!size) return;
      refusals.UnlessWaived(size->origin,
                            "level " + std::string(IsolationName(job.level)) + " cannot hold `" +
                                name + "` in `vm`, which needs `isolation microvm`",
                            feature);
    };
    const VmSettings& vm = job.policy.vm;
    refuse(vm.cpus, "cpus", Feature::kCpuLimit);
    refuse(vm.memory, "memory", Feature::kMemoryLimit);
    refuse(vm.disk, "disk", Feature::kFileSizeLimit);
    refuse(vm.bandwidth, "bandwidth", Feature::kBandwidthLimit);
    return refusals.Take();
  }
};

}  // namespace

void AddLimitsServices(const Job& job, Services& services) {
  const Limits& limits = job.policy.limits;
  // A guest applies the cgroup limits itself.
  if (!TraitsOf(job.level).is_machine) {
    services.push_back(MakeCgroupService());
    services.push_back(std::make_unique<NoMachine>());
  }
  const bool in_guest = TraitsOf(job.level).limits_pids_and_file_size;
  if (limits.file_size) {
    services.push_back(MakeFileSizeService(
        *limits.file_size, in_guest ? audit::Basis::kGuest : audit::Basis::kEnforced));
  }
  if (limits.output) services.push_back(MakeOutputService(*limits.output));
}

}  // namespace cordon::enforcer
