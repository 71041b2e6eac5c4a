#include "runtime-enforcer/alerts/alerts_service.h"

#include "runtime-enforcer/supervise/refusals.h"

namespace cordon::enforcer {
namespace {

class AlertsService : public Service {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup) override {
    Refusals refusals(setup.accept);
    const auto lacks = [](const std::string& construct) {
      return "this version of `cordon run` cannot enforce `" + construct + "`";
    };
    for (const AlertRule& rule : job.policy.audit.alerts) refusals.Add(rule.origin, lacks("alert"));
    for (const auto& sink : job.policy.audit.checkpoint_sinks)
      refusals.Add(sink.origin, lacks("checkpoints"));
    return refusals.Take();
  }
};

}  // namespace

void AddAlertsServices(const Job& /*job*/, Services& services) {
  services.push_back(std::make_unique<AlertsService>());
}

}  // namespace cordon::enforcer
