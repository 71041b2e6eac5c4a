// The command that init is to start. The monitor looks for its program, so that the digest in the
// record does not depend on the guest, and it explains why a start failed.
#pragma once

#include <cerrno>
#include <optional>

#include "audit/store/run_facts.h"
#include "compiler/policy/origin.h"
#include "runtime-enforcer/protocols/gvisor_protocol.h"

namespace cordon::enforcer::gvisor {

class GuestCommand {
 public:
  // `plan` must outlive it.
  GuestCommand(InitPlan& plan, Origin workdir_origin)
      : plan_(plan), workdir_origin_(std::move(workdir_origin)) {}

  // Searches the workload's files as a shell would, and leaves only the match in the plan.
  void Find(UniqueFd root);
  const std::optional<audit::ExecutableFacts>& executable() const { return executable_; }

  audit::Outcome OutcomeOf(Failure failed) const;

 private:
  InitPlan& plan_;
  Origin workdir_origin_;
  std::optional<audit::ExecutableFacts> executable_;
  int search_error_ = ENOENT;
};

}  // namespace cordon::enforcer::gvisor
