#include <algorithm>
#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "runtime-enforcer/services/control/control_client.h"
#include "support/text.h"

namespace cordon::cli::approve_command {
namespace {

using enforcer::ApprovalRequest;
using enforcer::LiveRuns;

struct ApproveFlags {
  std::string id;
  std::string answer = "once";
  std::string run;
  std::string format = "text";
};

// One unreachable run must not hide the other runs' questions.
std::vector<ApprovalRequest> Gather(const LiveRuns& runs, const std::vector<std::string>& ids) {
  std::vector<ApprovalRequest> all;
  for (const std::string& run : ids) {
    llvm::Expected<std::vector<ApprovalRequest>> waiting = runs.Waiting(run);
    if (waiting) {
      all.insert(all.end(), waiting->begin(), waiting->end());
    } else if (const std::string why = llvm::toString(waiting.takeError()); runs.IsRunning(run)) {
      std::fprintf(stderr, "cordon: warning: %s\n", why.c_str());
    }
  }
  return all;
}

void List(const std::vector<ApprovalRequest>& waiting, const ApproveFlags& flags) {
  for (const ApprovalRequest& request : waiting) {
    const std::string line = flags.format == "json"
                                 ? request.Json()
                                 : request.id + "  " + request.Describe() + " (run " + request.run +
                                       ", " + std::to_string(request.seconds_left) + " s left)";
    std::puts(line.c_str());
  }
  if (flags.format == "json") return;
  std::fflush(stdout);
  std::fputs(
      waiting.empty() ? "nothing is waiting\n" : "answer with: cordon approve ID once|run|no\n",
      stderr);
}

llvm::Error Approve(const ApproveFlags& flags) {
  const std::optional<enforcer::Answer> answer = enforcer::ParseAnswer(flags.answer);
  if (!answer) {
    return MakeError("the answer is once, run or no, not " + Quoted(flags.answer));
  }
  CORDON_ASSIGN(const LiveRuns runs, LiveRuns::Find());
  std::vector<std::string> ids = runs.ids();
  if (!flags.run.empty()) {
    CORDON_ASSIGN(const std::string run, runs.Choose(flags.run));
    ids = {run};
  }
  const std::vector<ApprovalRequest> waiting = Gather(runs, ids);
  if (flags.id.empty()) {
    List(waiting, flags);
    return llvm::Error::success();
  }
  const auto found = std::ranges::find(waiting, flags.id, &ApprovalRequest::id);
  if (found == waiting.end()) {
    return MakeError("no question " + Quoted(flags.id) +
                     " is waiting; `cordon approve` lists those that are");
  }
  CORDON_TRY(runs.Call(found->run, enforcer::control::Resolve{flags.id, *answer}).takeError());
  std::puts(flags.format == "json" ? found->Json().c_str()
                                   : (flags.answer + ": " + found->Describe()).c_str());
  return llvm::Error::success();
}

void Declare(Command& root) {
  const auto flags = std::make_shared<ApproveFlags>();
  root.Subcommand("approve", "List what `ask` rules are holding, or answer one")
      .Positional("ID", flags->id, "The question to answer")
      .Positional("ANSWER", flags->answer, "once (the default), run or no")
      .Option("--run", "RUN", flags->run, "Only this run's questions")
      .Choice("--format", {"text", "json"}, flags->format, "json prints one object per line")
      .Action([flags] {
        llvm::Error error = Approve(*flags);
        return error ? Fail(std::move(error), kExitUsage) : kExitOk;
      });
}

const Registration kRegistration("approve", Declare);

}  // namespace
}  // namespace cordon::cli::approve_command
