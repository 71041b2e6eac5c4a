#include "runtime-enforcer/overlay/overlay_service.h"

#include "runtime-enforcer/supervise/refusals.h"

namespace cordon::enforcer {
namespace {

class OverlayService : public Service {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup) override {
    Refusals refusals(setup.accept);
    const auto lacks = [](const std::string& construct) {
      return "this version of `cordon run` cannot enforce `" + construct + "`";
    };
    for (const Mount& mount : job.policy.mounts) {
      if (mount.kind == MountKind::kOverlay) refusals.Add(mount.origin, lacks("overlay"));
    }
    if (job.policy.root) refusals.Add(job.policy.root->origin, lacks("root"));
    return refusals.Take();
  }
};

}  // namespace

void AddOverlayServices(const Job& /*job*/, Services& services) {
  services.push_back(std::make_unique<OverlayService>());
}

}  // namespace cordon::enforcer
