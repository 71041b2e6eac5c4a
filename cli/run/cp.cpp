// cordon cp: copies a file or a tree into a detached sandbox, or out of one.
#include <cstdio>
#include <memory>

#include "cli/commands.h"
#include "cli/run/run_flags.h"
#include "runtime-enforcer/commands/calls/call_client.h"
#include "runtime-enforcer/commands/files/run_copy.h"
#include "support/quantity.h"
#include "support/text.h"

namespace cordon::cli::cp_command {
namespace {

namespace files = enforcer::files;

struct CpFlags {
  std::string source;
  std::string destination;
  bool follows_link = false;
  bool is_exact = false;
  std::string max_size;
  std::string time;
  std::vector<std::string> labels;
  std::string report;
};

struct CpPlan {
  std::string run;
  files::Copy copy;
  files::CallOptions options;
};

// As with scp, a colon before any slash follows a name.
bool IsInSandbox(const std::string& word) {
  const size_t colon = word.find(':');
  return colon != 0 && colon < word.find('/');
}

llvm::Expected<CpPlan> MakePlan(const CpFlags& flags) {
  const bool is_inward = IsInSandbox(flags.destination);
  if (is_inward == IsInSandbox(flags.source)) {
    return MakeError(is_inward ? "only one of SOURCE and DESTINATION can be RUN:PATH; write ./ "
                                 "before a name of yours that has a colon"
                               : "one of SOURCE and DESTINATION must be RUN:PATH");
  }
  const auto [run, path] = llvm::StringRef(is_inward ? flags.destination : flags.source).split(':');
  using Direction = files::Copy::Direction;
  CpPlan plan{run.str(),
              {.direction = is_inward ? Direction::kIn : Direction::kOut,
               .host_path = is_inward ? flags.source : flags.destination,
               .path = path.empty() ? "." : path.str(),
               .follows_link = flags.follows_link,
               .is_exact = flags.is_exact}};
  plan.copy.is_archive = plan.copy.host_path == "-";
  if (plan.copy.is_archive && ::isatty(is_inward ? STDIN_FILENO : STDOUT_FILENO) != 0)
    return MakeError("`-` is a tar archive, which is not for a terminal; use a pipe or a file");
  if (!flags.max_size.empty()) {
    const std::optional<uint64_t> size = ParseSize(flags.max_size);
    if (!size)
      return MakeError("--max-size takes a size such as 100MiB, not " + Quoted(flags.max_size));
    plan.copy.max_bytes = *size;
  }
  CORDON_ASSIGN(plan.options.labels, ParseLabels(flags.labels));
  CORDON_ASSIGN(plan.options.time_limit, ParseTimeFlag("--time", flags.time));
  return plan;
}

int CopyFiles(const CpFlags& flags) {
  llvm::Expected<CpPlan> plan = MakePlan(flags);
  if (!plan) return Fail(plan.takeError(), kExitUsage);
  files::Result result;
  const int status = WithReport(flags.report, "", [&]() -> llvm::Expected<enforcer::RunReport> {
    CORDON_ASSIGN(const std::string run, enforcer::FindDetached(plan->run));
    CORDON_ASSIGN(result, files::RunCopy(run, plan->copy, plan->options));
    return files::ReportOf(result);
  });
  for (const auto* const lines : {&result.other_failures, &result.notes}) {
    for (const std::string& line : *lines) std::fprintf(stderr, "cordon: %s\n", line.c_str());
  }
  PrintDenials(result.report);
  return status;
}

void Declare(Command& root) {
  const auto flags = std::make_shared<CpFlags>();
  root.Subcommand("cp", "Copy a file or a tree into a detached sandbox, or out of one")
      .Positional("SOURCE", flags->source, "A path of yours, RUN:PATH, or - for a tar archive")
      .Required()
      .Positional("DESTINATION", flags->destination, "The same, on the other side")
      .Required()
      .Flag("-L,--follow-link", flags->follows_link, "If SOURCE is a link, copy what it leads to")
      .Flag("-T,--exact", flags->is_exact,
            "DESTINATION is the copy itself, never a folder to put it in; make its parents")
      .Option("--max-size", "SIZE", flags->max_size, "End the copy if its files hold more")
      .Option("--time", "TIME", flags->time, "End the copy after this long")
      .Repeated("--label", "KEY=VALUE", flags->labels, "Tag the call, for later queries")
      .Option("--report", "FILE", flags->report, "Write the status, run id and denials as JSON")
      .Action([flags] { return CopyFiles(*flags); });
}

const Registration kRegistration("cp", Declare);

}  // namespace
}  // namespace cordon::cli::cp_command
