// The monitor's side of the channel to the init inside gVisor. It takes the fixed list of messages
// in protocol.h, and anything else ends the run. What they say is journalled as the guest's.
#pragma once

#include <optional>
#include <string>

#include "runtime-enforcer/levels/gvisor/guest_calls.h"
#include "runtime-enforcer/levels/gvisor/stream_relay.h"
#include "runtime-enforcer/monitor/monitor.h"
#include "runtime-enforcer/services/limits/hit_log.h"

namespace cordon::enforcer::gvisor {

// It must be the first service: until it has finished, the run's outcome is only runsc's.
class GuestLink final : public Service, public Runtime {
 public:
  GuestLink(InitPlan plan, Origin workdir_origin, const Limits& limits);

  // Makes the channel, and adds the hooks that give it to runsc in place of the standard streams.
  llvm::Error Open(LaunchSpec& launch);
  // Before Begin. All three outlast the run.
  void Attach(Sandbox& sandbox, const InterceptContext& context, Observer& observer);
  // After Finish: writes the rest of the output, and explains an end that nothing else has.
  void Conclude(audit::Outcome& outcome);

  GuestTracee& tracee() { return tracee_; }

  llvm::Error Begin(LiveRun& run) override;
  llvm::Error OnWorkloadReady(pid_t process) override;
  llvm::Error Finish(audit::RunEnd& end) override;
  std::string Summary() const override;

  void Signal(int signal, bool for_job) override;

 private:
  llvm::Error OnStreams();
  llvm::Error OnConnection();
  llvm::Error Greet();
  void Flush();
  llvm::Error OnReadable();
  llvm::Error OnMessage(const Fields& message);
  void OnLastWord(audit::Outcome outcome);
  audit::Outcome OutcomeOf(int status) const;
  audit::Outcome OutcomeOf(Step step, int error) const;
  void FindCommand();
  std::string RunscSaid() const;

  InitPlan plan_;
  Origin workdir_origin_;
  Sandbox* sandbox_ = nullptr;
  const InterceptContext* context_ = nullptr;
  LiveRun* run_ = nullptr;

  UniqueFd runsc_input_;  // Init's end of the channel.
  UniqueFd listener_;     // Instead, with a terminal.
  UniqueFd runsc_output_;
  UniqueFd runsc_log_;
  UniqueFd streams_inlet_;
  std::optional<Wire> streams_outlet_;
  std::vector<UniqueFd> streams_;
  std::optional<StreamRelay> relay_;
  std::optional<Wire> wire_;
  std::vector<Fields> early_signals_;
  bool greeted_ = false;

  UniqueFd view_;
  std::optional<audit::ExecutableFacts> executable_;
  int search_error_ = ENOENT;
  GuestTracee tracee_;
  std::optional<GuestCalls> calls_;
  std::optional<HitLog> pids_;
  bool started_ = false;
  std::optional<audit::Outcome> last_word_;
  bool ended_by_runsc_ = false;
};

}  // namespace cordon::enforcer::gvisor
