#include "runtime-enforcer/commands/snapshots/roll_back.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "compiler/policy/policy_json.h"
#include "runtime-enforcer/commands/calls/detach.h"
#include "runtime-enforcer/commands/snapshots/snapshots.h"
#include "runtime-enforcer/services/control/control_client.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::snapshot {
namespace {

using enforcer::control::Recipe;

llvm::Error TakeOnSurroundings(const Recipe& recipe) {
  if (::chdir(recipe.folder.c_str()) != 0) return SysError("enter", recipe.folder);
  ::umask(recipe.umask);
  ::clearenv();
  for (const auto& [name, value] : recipe.variables) ::setenv(name.c_str(), value.c_str(), 1);
  return llvm::Error::success();
}

}  // namespace

llvm::Expected<RolledBack> RollBack(const std::string& run, const std::string& word) {
  CORDON_ASSIGN(const enforcer::LiveRuns runs, enforcer::LiveRuns::Unlisted());
  CORDON_ASSIGN(const Recipe recipe, runs.Call<Recipe>(run, enforcer::control::Recall{}));
  if (!recipe.idle_limit)
    return MakeError("run " + run + " belongs to a program, and only that can roll it back");
  if (word.empty() && recipe.snapshot.empty())
    return MakeError("run " + run + " has saved no snapshot, and began from none; name one");
  CORDON_ASSIGN(const Summary from, Find(word.empty() ? recipe.snapshot : word));
  CORDON_TRY(TakeOnSurroundings(recipe));

  CORDON_ASSIGN(const enforcer::Admission admitted, enforcer::Admit(recipe.asked));
  const std::optional<Policy>& policy = admitted.loaded.policy;
  if (!policy || Sha256Hex(PolicyJson(*policy)) != recipe.policy_digest) {
    return MakeError(Quoted(recipe.asked.path) + " is no longer the policy that run " + run +
                     " has; to go on under it, use `cordon run --detach --from " + from.id + "`");
  }
  CORDON_ASSIGN(AcceptMissing accept, AcceptMissing::Parse(recipe.asked.accept_missing));
  enforcer::RunRequest request{.asked = recipe.asked,
                               .admitted = admitted,
                               .isolation = recipe.isolation,
                               .accept_missing = std::move(accept),
                               .labels = recipe.labels,
                               .config = recipe.config,
                               .from = from.id,
                               .replaces = run};
  // The old sandbox stays if the new one cannot start, unless it holds ports that the new one
  // needs.
  const bool holds_ports = !policy->network.published.empty();
  if (holds_ports) CORDON_TRY(runs.Stop(run));
  CORDON_ASSIGN(std::string id, enforcer::Detach(request, *recipe.idle_limit));
  if (llvm::Error error = holds_ports ? llvm::Error::success() : runs.Stop(run)) {
    if (runs.IsRunning(run)) return llvm::joinErrors(std::move(error), runs.Stop(id));
    llvm::consumeError(std::move(error));
  }
  return RolledBack{std::move(id), from};
}

}  // namespace cordon::snapshot
