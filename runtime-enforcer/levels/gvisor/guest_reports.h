// Acts on the messages from the init inside gVisor. It accepts those in kFromInit, and anything
// else is an error that ends the run. Their events are journalled as the guest's.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "runtime-enforcer/levels/gvisor/guest_calls.h"
#include "runtime-enforcer/levels/gvisor/guest_command.h"
#include "runtime-enforcer/protocols/gvisor_checks.h"
#include "runtime-enforcer/services/limits/hit_log.h"

namespace cordon::enforcer::gvisor {

class GuestReports {
 public:
  struct Parts {
    const InterceptContext& context;
    GuestTracee& tracee;
    Observer& observer;
    const GuestCommand& command;
    std::optional<Setting<uint64_t>> pids_limit;
    GuestCalls::Sender reply;
    std::function<void()> on_suspended;
  };

  explicit GuestReports(Parts parts);

  llvm::Error Take(ToMonitor& message);

  Stage stage() const { return stage_; }
  // How the command ended, once the stage is kEnded.
  const audit::Outcome& outcome() const { return outcome_; }

  // Journals the events that have only been counted so far.
  llvm::Error Flush();
  std::string Summary() const;

 private:
  llvm::Error On(Started started);
  llvm::Error On(Stop& stop) { return calls_.OnStop(std::move(stop)); }
  llvm::Error On(const Executed& executed) { return calls_.OnExecuted(executed); }
  llvm::Error On(FileTooLarge hit);
  llvm::Error On(ForkRefused hit);
  llvm::Error On(Suspended suspended);
  static llvm::Error On(const SocketAnswer& /*answer*/) { return llvm::Error::success(); }
  llvm::Error On(Failure failure);
  llvm::Error On(Ended ended);

  Parts parts_;
  GuestCalls calls_;
  std::optional<HitLog> pids_;
  Stage stage_ = Stage::kStarting;
  audit::Outcome outcome_;
};

}  // namespace cordon::enforcer::gvisor
