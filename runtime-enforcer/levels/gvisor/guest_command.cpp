#include "runtime-enforcer/levels/gvisor/guest_command.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "runtime-enforcer/admission/program_digest.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/monitor/observe/live_view.h"
#include "runtime-enforcer/sandbox/command.h"
#include "runtime-enforcer/sandbox/launch_failure.h"
#include "runtime-enforcer/sandbox/launch_spec.h"

namespace cordon::enforcer::gvisor {

void GuestCommand::Find(UniqueFd root) {
  const LiveView view(std::move(root));
  for (const std::string& candidate : plan_.programs) {
    const std::string path =
        candidate.starts_with('/') ? candidate : plan_.workdir + "/" + candidate;
    const std::optional<Lookup> found = view.Find(path, true, 0);
    if (candidate.empty() || !found || !found->exists) continue;
    const mode_t type = view.TypeOf(found->path);
    const UniqueFd handle = view.Open(found->path, true);
    const std::string link = "/proc/self/fd/" + std::to_string(handle.get());
    if (type != S_IFREG || ::access(link.c_str(), X_OK) != 0) {
      search_error_ = type == S_IFDIR ? EISDIR : EACCES;
      continue;
    }
    executable_ = {candidate};
    const UniqueFd file(::open(link.c_str(), O_RDONLY | O_CLOEXEC));
    executable_->digest = ToOptional(ProgramDigest(file.get(), candidate)).value_or("");
    plan_.programs = {executable_->path};
    return;
  }
}

audit::Outcome GuestCommand::OutcomeOf(Failure failed) const {
  using audit::OutcomeKind;
  const auto [step, error] = failed;
  constexpr std::array kSteps = {LaunchStep::kStartWorkload, LaunchStep::kTerminal,
                                 LaunchStep::kCapabilities,  LaunchStep::kLimitFiles,
                                 LaunchStep::kWorkdir,       LaunchStep::kFilter,
                                 LaunchStep::kExecute,       LaunchStep::kSupervise};
  LaunchFailure failure{kSteps.at(static_cast<size_t>(step)), error};
  if (step == Step::kExecute && !executable_) failure = {LaunchStep::kFindCommand, search_error_};
  std::string message =
      Explain(failure, {.workdir = {plan_.workdir, workdir_origin_}, .argv = plan_.argv});
  if (step != Step::kExecute) {
    return {OutcomeKind::kError,
            kExitCannotGoOn,
            {},
            step == Step::kWorkdir ? message : "inside gVisor: " + message};
  }
  if (failure.error != ENOENT) return {OutcomeKind::kNotStarted, kExitCannotExecute, {}, message};
  if (!executable_) message += HintAtCallersPath(plan_.argv.front(), plan_.programs);
  return {OutcomeKind::kNotStarted, kExitNotFound, {}, message};
}

}  // namespace cordon::enforcer::gvisor
