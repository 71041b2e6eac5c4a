#include "runtime-enforcer/limits/limits_service.h"

#include "runtime-enforcer/supervise/refusals.h"

namespace cordon::enforcer {
namespace {

class LimitsService : public Service {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup) override {
    Refusals refusals(setup.accept);
    const auto lacks = [](const std::string& construct) {
      return "this version of `cordon run` cannot enforce `" + construct + "`";
    };
    const Limits& limits = job.policy.limits;
    if (limits.memory)
      refusals.UnlessWaived(limits.memory->origin, lacks("memory"), Feature::kMemoryLimit);
    if (limits.cpu) refusals.UnlessWaived(limits.cpu->origin, lacks("cpu"), Feature::kCpuLimit);
    if (limits.pids) refusals.UnlessWaived(limits.pids->origin, lacks("pids"), Feature::kPidsLimit);
    if (limits.swap) refusals.UnlessWaived(limits.swap->origin, lacks("swap"), Feature::kSwapLimit);
    if (limits.io) refusals.UnlessWaived(limits.io->origin, lacks("io"), Feature::kIoLimit);
    if (limits.file_size)
      refusals.UnlessWaived(limits.file_size->origin, lacks("file-size"), Feature::kFileSizeLimit);
    if (limits.output)
      refusals.UnlessWaived(limits.output->origin, lacks("output"), Feature::kOutputLimit);
    return refusals.Take();
  }
};

}  // namespace

void AddLimitsServices(const Job& /*job*/, Services& services) {
  services.push_back(std::make_unique<LimitsService>());
}

}  // namespace cordon::enforcer
