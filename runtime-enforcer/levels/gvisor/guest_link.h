// The service that connects the monitor to the init inside gVisor. It sends init its plan, passes
// init's messages to GuestReports, and decides the run's outcome.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/levels/gvisor/guest_reports.h"
#include "runtime-enforcer/levels/gvisor/runsc_streams.h"
#include "runtime-enforcer/levels/gvisor/stream_relay.h"
#include "runtime-enforcer/monitor/guest_sockets.h"
#include "runtime-enforcer/monitor/late_events.h"
#include "runtime-enforcer/monitor/monitor.h"
#include "runtime-enforcer/protocols/link.h"

namespace cordon::enforcer::gvisor {

// It must be the first service, because until it has finished the outcome describes only runsc.
class GuestLink final : public Service, public Runtime, public GuestSockets, public Batcher {
 public:
  GuestLink(InitPlan plan, Origin workdir_origin, const Limits& limits)
      : plan_(std::move(plan)),
        command_(plan_, std::move(workdir_origin)),
        pids_limit_(limits.pids) {}

  // Call it before the outer sandbox starts.
  llvm::Error Open(LaunchSpec& launch) { return runsc_.Open(launch); }
  // Call it before Begin. All three arguments must outlive the run.
  void Attach(Sandbox& sandbox, const InterceptContext& context, Observer& observer);
  // After Finish: writes the rest of the output, and explains an end that nothing else explained.
  void Conclude(audit::Outcome& outcome);

  GuestTracee& tracee() { return tracee_; }

  llvm::Error Begin(LiveRun& run) override;
  llvm::Error OnWorkloadReady(pid_t process) override;
  llvm::Error Finish(audit::RunEnd& end) override;
  std::string Summary() const override { return reports_ ? reports_->Summary() : ""; }

  void Signal(int signal, bool for_job) override;
  llvm::Error AskHolder(const SocketQuestion& question) override;
  llvm::Error CatchUp() override {
    return link_ ? link_->ReceiveWaiting() : llvm::Error::success();
  }

 private:
  llvm::Error OnStreams(std::vector<UniqueFd> streams);
  llvm::Error SendPlan(UniqueFd socket);
  llvm::Error OnMessage(ToMonitor& message);

  InitPlan plan_;
  GuestCommand command_;
  std::optional<Setting<uint64_t>> pids_limit_;
  Sandbox* sandbox_ = nullptr;
  Session* session_ = nullptr;
  RunscStreams runsc_;
  UniqueFd view_;
  std::vector<UniqueFd> streams_;
  std::optional<StreamRelay> relay_;
  std::optional<Link<MonitorEnd>> link_;  // Set once init has been sent its plan.
  std::vector<SendSignal> early_signals_;
  GuestTracee tracee_;
  std::optional<GuestReports> reports_;
  bool ended_by_runsc_ = false;
};

}  // namespace cordon::enforcer::gvisor
