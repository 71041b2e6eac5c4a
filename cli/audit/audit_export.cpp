#include <memory>

#include "audit/export/ocsf.h"
#include "audit/index/progress.h"
#include "audit/journal/line_reader.h"
#include "audit/review/coverage.h"
#include "audit/store/record.h"
#include "cli/audit/audit.h"
#include "cli/commands.h"

namespace cordon::cli::audit_export_command {
namespace {

struct Options {
  QueryFlags query;
  std::string format;
};

std::string RecordOf(const audit::RunEntry& run, audit::Source& source) {
  if (run.state != audit::RunState::kFinished) return "";
  llvm::Expected<std::string> record =
      audit::ReadRegularFile(audit::RunPaths{run.folder}.Record(), audit::kMaxRecordBytes);
  if (record) return *record;
  source.AddProblem(run.id, llvm::toString(record.takeError()));
  return "";
}

llvm::Error Export(const audit::Query& query, audit::Source& source) {
  CORDON_ASSIGN(const std::vector<audit::RunClass> classes, source.Classify(query.runs));
  audit::OcsfMapper mapper;
  const auto print = [&mapper](std::string_view line) {
    PrintLine(mapper.Map(line));
    return CheckOutput();
  };
  {
    audit::Progress progress("exporting", audit::CountRuns(classes),
                             audit::Progress::kBesideOutput);
    audit::Query one = query;
    CORDON_TRY(source.ForEachRun(query.runs, [&](const audit::RunEntry& run) {
      progress.Advance(1);
      mapper.BeginRun(run, RecordOf(run, source));
      one.runs.run = run.id;
      return source.ForEachEvent(one, print);
    }));
  }
  PrintNotes(audit::ExplainCoverage(audit::Subjects(query), classes));
  return llvm::Error::success();
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("export", "Print events as OCSF, one on each line");
  options->query.Declare(command);
  command.Choice("--format", {"ocsf"}, options->format, "OCSF 1.3.0, which is the default");
  Answer(command, [options]() -> llvm::Error {
    CORDON_ASSIGN(const audit::Query query, options->query.Parse());
    return AskStore([&query](audit::Source& source) { return Export(query, source); });
  });
}

const Registration kRegistration("audit export", Declare);

}  // namespace
}  // namespace cordon::cli::audit_export_command
