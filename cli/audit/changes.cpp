// cordon changes: reviews, applies and discards what a run wrote to its overlays.
#include "runtime-enforcer/commands/changes/changes.h"

#include <memory>

#include "cli/commands.h"

namespace cordon::cli::changes_command {
namespace {

using overlay::ChangesRequest;
using Verb = ChangesRequest::Verb;

int Handle(const ChangesRequest& request) {
  llvm::Expected<overlay::ChangesOutcome> outcome = overlay::HandleChanges(request);
  if (!outcome) return Fail(outcome.takeError(), kExitUsage);
  if (*outcome == overlay::ChangesOutcome::kDone) return kExitOk;
  return Fail(MakeError("nothing was applied; --skip-refused applies the rest"), kExitFinding);
}

void Declare(Command& root) {
  const auto flags = std::make_shared<ChangesRequest>();
  Command changes = root.Subcommand("changes", "Review what a run wrote to its overlays");
  const auto declare = [&](const char* name, const char* help, Verb verb) {
    Command command = changes.Subcommand(name, help);
    command.Positional("RUN", flags->run, "A run's id, the start of one, or `last`");
    if (verb != Verb::kList) command.Required();
    command.Positionals("PATH", flags->paths, "Only these files and folders of the host");
    if (verb != Verb::kDiscard) {
      command.Repeated("--except", "PATH", flags->except, "Leave this file or folder out")
          .Flag("--all", flags->all, "Show each ignored file, and the insides of .git");
    }
    command.Action([flags, verb] {
      flags->verb = verb;
      return Handle(*flags);
    });
    return command;
  };
  declare("list", "List a run's changes, or the runs that have some", Verb::kList)
      .Choice("--format", {"text", "json"}, flags->format, "json is one object on each line");
  declare("diff", "Print them as a patch", Verb::kDiff)
      .Flag("--commits", flags->commits, "Print each new commit with its own patch instead");
  declare("apply", "Put them on the host, all or none", Verb::kApply)
      .Flag("--skip-refused", flags->skip_refused, "Apply the others if some are refused")
      .Flag("--allow-outside-links", flags->allow_outside_links,
            "Apply symbolic links that lead out of the overlay");
  declare("discard", "Throw them away", Verb::kDiscard);
}

const Registration kRegistration("changes", Declare);

}  // namespace
}  // namespace cordon::cli::changes_command
