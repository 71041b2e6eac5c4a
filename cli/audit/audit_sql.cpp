#include <memory>

#include "audit/review/coverage.h"
#include "audit/review/sql.h"
#include "cli/audit/audit.h"
#include "cli/commands.h"

namespace cordon::cli::audit_sql_command {
namespace {

struct Options {
  std::string statement;
  std::string format;
};

llvm::Error PrintAnswer(const Options& options, audit::StoreSource& source) {
  CORDON_ASSIGN(const std::vector<audit::RunClass> classes, source.Classify({}));
  CORDON_TRY(audit::PrintSqlAnswer(source, options.statement, ParseFormat(options.format), stdout));
  PrintNotes(audit::ExplainCoverage(audit::Subjects({}), classes));
  return llvm::Error::success();
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("sql", "Answer one read-only SQLite statement");
  command.Positional("SELECT", options->statement, "Over the views events, runs and labels")
      .Required();
  DeclareRowFormat(command, options->format);
  Answer(command, [options] {
    return AskStore([&](audit::StoreSource& source) { return PrintAnswer(*options, source); });
  });
}

const Registration kRegistration("audit sql", Declare);

}  // namespace
}  // namespace cordon::cli::audit_sql_command
