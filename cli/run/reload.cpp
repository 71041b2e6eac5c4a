#include "runtime-enforcer/services/control/reload.h"

#include <cstdio>
#include <memory>

#include "cli/commands.h"

namespace cordon::cli::reload_command {
namespace {

struct ReloadFlags {
  std::string run;
  enforcer::ReloadRequest request;
};

llvm::Expected<enforcer::ReloadResult> FindAndReload(const ReloadFlags& flags) {
  CORDON_ASSIGN(const enforcer::LiveRuns runs, enforcer::LiveRuns::Find());
  CORDON_ASSIGN(const std::string run, runs.Choose(flags.run));
  return enforcer::Reload(runs, run, flags.request);
}

int Reload(const ReloadFlags& flags) {
  llvm::Expected<enforcer::ReloadResult> result = FindAndReload(flags);
  if (!result) return Fail(result.takeError(), kExitUsage);
  std::fputs(result->report.c_str(), stderr);
  return result->applied ? kExitOk : Fail(MakeError("the run keeps its rules"), kExitFinding);
}

void Declare(Command& root) {
  const auto flags = std::make_shared<ReloadFlags>();
  root.Subcommand("reload", "Replace the network rules of a run that is going on")
      .Positional("RUN", flags->run, "An id, the start of one, or `last`")
      .Required()
      .Option("-p,--policy", "FILE|DIR", flags->request.policy,
              "The new policy; by default the run's own is read again")
      .Option("--name", "POLICY", flags->request.name, "Which policy, where the file has several")
      .Repeated("--set", "PARAM=VALUE", flags->request.set, "Give a param another value")
      .Action([flags] { return Reload(*flags); });
}

const Registration kRegistration("reload", Declare);

}  // namespace
}  // namespace cordon::cli::reload_command
