#include "runtime-enforcer/levels/filter_mode.h"

#include <algorithm>

#include "runtime-enforcer/monitor/refusals.h"
#include "support/text.h"

namespace cordon::enforcer {

llvm::Expected<FilterMode> ChooseMode(const Policy& policy, AcceptMissing& accept,
                                      bool (*can_trace)()) {
  // A thread has one tracer, so a workload that may debug its children must not be traced by us.
  const std::optional<Origin> grant = GrantOf(policy.syscalls, "ptrace");
  if (!grant && can_trace()) return FilterMode::kTraced;
  Refusals refusals(accept);
  const Setting<FileAudit>& depth = policy.audit.files;
  if (!grant) {
    refusals.UnlessWaived({},
                          "this host forbids ptrace; the policy holds without it, but files, "
                          "programs, `trap` and `kill-thread` are not journalled",
                          Feature::kPtrace);
  } else if (!depth.origin.file.empty() && depth.value != FileAudit::kOff) {
    refusals.UnlessWaived(depth.origin,
                          "files cannot be observed while " + Printable(grant->ToString()) +
                              " lets the workload use ptrace; add `deny ptrace`",
                          Feature::kPtrace);
  }
  CORDON_TRY(refusals.Take());
  return FilterMode::kNotified;
}

std::string NoteUnobserved(const Policy& policy, const audit::RunStart& start,
                           AcceptMissing& accept) {
  if (std::ranges::count(start.observed, "exec") > 0) return "";
  const std::optional<Origin> grant = GrantOf(policy.syscalls, "ptrace");
  if (!grant || accept.Waive(Feature::kPtrace)) return "";
  const std::string files = start.mechanisms.contains("file_observer") ? "refused writes" : "files";
  return "cordon: warning: programs and " + files + " were not journalled, because " +
         Printable(grant->ToString()) +
         " lets the workload use ptrace; add `deny ptrace`, or agree by --accept-missing ptrace\n";
}

}  // namespace cordon::enforcer
