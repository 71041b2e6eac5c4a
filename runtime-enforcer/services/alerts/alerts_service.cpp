// Signs the journal once a second, watches its events for the policy's alerts, and passes alerts
// and checkpoints to their sinks. An alert follows its event: `stop` cannot undo what was allowed.
#include "runtime-enforcer/services/alerts/alerts_service.h"

#include <algorithm>
#include <csignal>

#include "audit/alerts/alarm.h"
#include "audit/alerts/message.h"
#include "compiler/analysis/blind_alerts.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/monitor/standby.h"
#include "runtime-enforcer/services/alerts/outbox.h"

namespace cordon::enforcer {
namespace {

using audit::EventKind;

constexpr std::chrono::seconds kTick{1};

bool Has(const auto& items, const auto& item) {
  return std::ranges::find(items, item) != items.end();
}

audit::AlarmSpec SpecOf(const AlertRule& rule) {
  audit::AlarmSpec spec{.name = rule.name,
                        .rule = rule.origin.ToString(),
                        .on_new_host = Has(rule.anomalies, Anomaly::kNewHost),
                        .on_new_program = Has(rule.anomalies, Anomaly::kNewProgram),
                        .on_more_bytes_out = Has(rule.anomalies, Anomaly::kMoreBytesOut),
                        .stop = rule.stop};
  for (const std::string& glob : rule.matching) spec.globs.push_back(WithHome(glob));
  for (size_t i = 0; i < audit::kKindNames.size(); ++i) {
    const auto kind = static_cast<EventKind>(i);
    const bool by_any = Has(rule.kinds, "any") && kind != EventKind::kAlert;
    if (by_any || Has(rule.kinds, audit::kKindNames[i])) spec.kinds.insert(kind);
  }
  for (size_t i = 0; i < audit::kVerdictNames.size(); ++i) {
    if (Has(rule.verdicts, audit::kVerdictNames[i])) {
      spec.verdicts.insert(static_cast<audit::EventVerdict>(i));
    }
  }
  if (rule.rate) {
    spec.rate_count = rule.rate->count;
    spec.rate_window = rule.rate->window;
  }
  return spec;
}

std::string Describe(const audit::Baseline& baseline) {
  if (baseline.hosts) return baseline.programs ? "network, exec" : "network";
  return baseline.programs ? "exec" : "none";
}

class AlertsService : public Service {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup) override;
  llvm::Error Begin(LiveRun& run) override {
    return WhenInUse(run, [this, &run] { return Arm(run); });
  }
  llvm::Error OnEvent(const audit::Event& event) override;
  llvm::Error Finish(audit::RunEnd& end) override;

 private:
  struct Watch {
    const AlertRule* rule;
    audit::Alarm alarm;
  };

  llvm::Error Arm(LiveRun& run);
  llvm::Error Raise(const Watch& watch, const audit::Event& alert);
  llvm::Error ShowPhase(const char* phase);
  llvm::Error Flush();

  const AuditRules* rules_ = nullptr;
  const audit::RunStart* start_ = nullptr;
  LiveRun* run_ = nullptr;  // Null unless the alerts are armed.
  audit::MessageSource source_;
  std::vector<Watch> watches_;
  Outbox outbox_;
  size_t reloads_ = 0;
};

llvm::Error AlertsService::Prepare(const Job& job, Setup& setup) {
  rules_ = &job.policy.audit;
  start_ = &setup.start;
  Refusals refusals(setup.accept);
  const auto open = [&](const std::string& sink, const Origin& origin) {
    if (llvm::Error error = outbox_.Open(sink, job)) {
      refusals.Add(origin, llvm::toString(std::move(error)));
    }
  };
  for (const auto& sink : rules_->checkpoint_sinks) open(sink.value, sink.origin);
  const NetworkAudit network =
      Has(setup.start.observed, "network") ? NetworkAudit::kOn : NetworkAudit::kOff;
  for (const AlertRule& rule : rules_->alerts) {
    for (const std::string& sink : rule.sinks) open(sink, rule.origin);
    if (const auto blind = WhyBlind(rule, job.policy, network)) {
      refusals.Add(rule.origin, blind->message);
    }
  }
  CORDON_TRY(refusals.Take());

  std::optional<audit::Baseline> baseline;
  for (const AlertRule& rule : rules_->alerts) {
    if (!rule.anomalies.empty() && !baseline) {
      CORDON_ASSIGN(baseline, audit::LoadBaseline({job.store}, job.policy.name));
      setup.start.mechanisms["baseline"] = Describe(baseline.value_or(audit::Baseline{}));
    }
    watches_.push_back({&rule, {SpecOf(rule), baseline.value_or(audit::Baseline{})}});
  }
  return llvm::Error::success();
}

llvm::Error AlertsService::Arm(LiveRun& run) {
  CORDON_TRY(outbox_.Begin(run));
  run_ = &run;
  source_ = {run.recorder().run_id(), start_->policy_name, start_->labels};
  if (!rules_->checkpoint_sinks.empty()) {
    run.recorder().OnCheckpoint([this](const std::string& note) {
      const SinkMessage message{audit::CheckpointMessage(source_, note)};
      const std::string origin = note.substr(0, note.find('\n'));
      for (const auto& sink : rules_->checkpoint_sinks) outbox_[sink.value].Send(message, origin);
    });
  }
  run.Every(kTick, [this]() -> llvm::Error {
    CORDON_TRY(Flush());
    CORDON_TRY(outbox_.JournalLosses(*run_));
    return run_->recorder().Checkpoint();
  });
  return ShowPhase("start");
}

llvm::Error AlertsService::OnEvent(const audit::Event& event) {
  if (run_ == nullptr || watches_.empty()) return llvm::Error::success();
  // An alert about an alert raises no further alert.
  if (event.kind == EventKind::kAlert && audit::DetailText(event, "cause_kind") == "alert") {
    return llvm::Error::success();
  }
  const auto now = std::chrono::steady_clock::now();
  for (Watch& watch : watches_) {
    std::optional<audit::Event> alert = watch.alarm.Observe(event, now);
    if (!alert) continue;
    alert->call = event.call;
    CORDON_TRY(Raise(watch, *alert));
  }
  return llvm::Error::success();
}

llvm::Error AlertsService::Raise(const Watch& watch, const audit::Event& alert) {
  const std::string text = audit::DescribeAlert(alert);
  if (watch.rule->stop) {
    run_->End({audit::OutcomeKind::kAlert, 128 + SIGKILL, SIGKILL, "stopped by the " + text});
  }
  // Send it before journalling it, so that it is delivered even if the disk is full.
  const SinkMessage message{audit::AlertMessage(source_, alert), text};
  for (const std::string& sink : watch.rule->sinks) outbox_[sink].Send(message);
  return run_->Journal(alert);
}

// The recorder journals these events itself, so services would not otherwise see them.
llvm::Error AlertsService::ShowPhase(const char* phase) {
  return OnEvent({.kind = EventKind::kLifecycle, .target = phase});
}

llvm::Error AlertsService::Flush() {
  for (; reloads_ < run_->recorder().reloads(); ++reloads_) CORDON_TRY(ShowPhase("reload"));
  for (Watch& watch : watches_) {
    if (const auto alert = watch.alarm.Flush()) CORDON_TRY(Raise(watch, *alert));
  }
  return llvm::Error::success();
}

llvm::Error AlertsService::Finish(audit::RunEnd& /*end*/) {
  if (run_ == nullptr) return llvm::Error::success();
  CORDON_TRY(ShowPhase("end"));
  // The second Flush is for alerts about the alerts of the first.
  CORDON_TRY(Flush());
  CORDON_TRY(Flush());
  return outbox_.Finish(*run_);
}

}  // namespace

void AddAlertsServices(const Job& /*job*/, Services& services) {
  services.push_back(std::make_unique<AlertsService>());
}

}  // namespace cordon::enforcer
