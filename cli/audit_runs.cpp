#include <memory>

#include <llvm/ADT/StringExtras.h>

#include "audit/review/table.h"
#include "cli/audit.h"
#include "cli/commands.h"

namespace cordon::cli {
namespace {

struct Options {
  RunFlags runs;
  std::string format;
};

std::string NumberCell(std::optional<int64_t> number) {
  return number ? std::to_string(*number) : "";
}

// Quotes the words that would otherwise run into their neighbours.
std::string CommandCell(std::vector<std::string> words) {
  for (std::string& word : words) {
    if (!word.empty() && word.find_first_of(" '\"") == std::string::npos) continue;
    llvm::SmallVector<llvm::StringRef> parts;
    llvm::StringRef(word).split(parts, '\'');
    word = "'" + llvm::join(parts, "'\"'\"'") + "'";
  }
  return llvm::join(words, " ");
}

llvm::Error ListRuns(const Options& options) {
  CORDON_ASSIGN(const audit::RunFilter filter, options.runs.Parse());
  CORDON_ASSIGN(const audit::Catalog catalog, OpenCatalog());
  audit::Table table(stdout,
                     {"RUN", "STARTED", "POLICY", "OUTCOME", "STATUS", "DENIED", "COMMAND"});
  bool any = false;
  CORDON_TRY(audit::ForEachRun(catalog, filter, [&](const audit::RunSummary& run) {
    any = true;
    if (options.format == "json") {
      PrintLine(run.json);
      return;
    }
    table.Add({run.run->id, ShortTime(run.started), run.policy,
               run.state == audit::RunState::kFinished ? run.outcome : std::string(Name(run.state)),
               NumberCell(run.status), NumberCell(run.refusals), CommandCell(run.command)});
  }));
  table.Flush();
  if (!any) std::fputs("cordon: no run matches\n", stderr);
  return llvm::Error::success();
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("runs", "List runs, oldest first");
  options->runs.Declare(command);
  DeclareAuditFormat(command, options->format);
  command.Action([options] {
    llvm::Error error = ListRuns(*options);
    return error ? Fail(std::move(error), kExitUsage) : kExitOk;
  });
}

const Registration kRegistration("audit runs", Declare);

}  // namespace
}  // namespace cordon::cli
