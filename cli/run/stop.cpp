#include <memory>

#include "cli/commands.h"
#include "runtime-enforcer/services/control/control_client.h"

namespace cordon::cli::stop_command {
namespace {

llvm::Error Stop(const std::string& word) {
  CORDON_ASSIGN(const enforcer::LiveRuns runs, enforcer::LiveRuns::Find());
  CORDON_ASSIGN(const std::string run, runs.Choose(word));
  return runs.Stop(run);
}

void Declare(Command& root) {
  const auto run = std::make_shared<std::string>();
  root.Subcommand("stop", "Kill a run's workload, and wait for its record")
      .Positional("RUN", *run, "An id, the start of one, or `last`")
      .Required()
      .Action([run] {
        llvm::Error error = Stop(*run);
        return error ? Fail(std::move(error), kExitUsage) : kExitOk;
      });
}

const Registration kRegistration("stop", Declare);

}  // namespace
}  // namespace cordon::cli::stop_command
