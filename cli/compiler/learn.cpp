#include "runtime-enforcer/commands/learn/learn.h"

#include <cstdio>
#include <memory>

#include <llvm/ADT/StringRef.h>

#include "cli/commands.h"
#include "runtime-enforcer/commands/learn/draft_text.h"
#include "support/text.h"

namespace cordon::cli::learn_command {
namespace {

struct LearnFlags {
  learn::LearnRequest request;
  std::string rounds = "10";
};

int Learn(LearnFlags& flags) {
  learn::LearnRequest& request = flags.request;
  if (request.command.empty())
    return Fail(MakeError("expected a command: cordon learn -- COMMAND..."), kExitUsage);
  if (llvm::StringRef(flags.rounds).getAsInteger(10, request.max_rounds) || request.max_rounds == 0)
    return Fail(MakeError("--rounds takes a number from 1, not " + Quoted(flags.rounds)),
                kExitUsage);
  llvm::Expected<learn::Learned> learned = learn::Learn(request);
  if (!learned) return Fail(learned.takeError(), kExitUsage);
  std::fputs(learned->policy.c_str(), stdout);
  if (learned->policy.find(learn::kCheckThis) != std::string::npos)
    std::fputs("cordon: the command asked for the rules marked 'Check this'; read them\n", stderr);
  if (learned->status == 0) return kExitOk;
  std::fprintf(stderr,
               "cordon: the command ended with status %d. If it needs what the draft withholds or "
               "asks you to check, grant that with --read, --syscall or --host and learn again\n",
               learned->status);
  return kExitFinding;
}

void Declare(Command& root) {
  const auto flags = std::make_shared<LearnFlags>();
  root.Subcommand("learn",
                  "Run a command confined, perhaps several times, and print a policy for it")
      .Repeated("--read", "PATH", flags->request.reads, "Let it read this file or folder")
      .List("--syscall", "NAME", flags->request.syscalls, "Let it make this call")
      .Repeated("--host", "PATTERN", flags->request.hosts,
                "Let it reach these hosts; the draft names those that it did")
      .Option("--rounds", "N", flags->rounds, "Run it at most this often (10)")
      .AfterDashes(flags->request.command)
      .Action([flags] { return Learn(*flags); });
}

const Registration kRegistration("learn", Declare);

}  // namespace
}  // namespace cordon::cli::learn_command
