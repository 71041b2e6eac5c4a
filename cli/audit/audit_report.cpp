#include <unistd.h>

#include <filesystem>
#include <memory>

#include "audit/review/report.h"
#include "audit/store/key_files.h"
#include "cli/audit/audit.h"
#include "cli/audit/audit_evidence.h"
#include "cli/commands.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::cli::audit_report_command {
namespace {

struct Options {
  std::string run;
  RunFlags runs;
  std::string key;
  std::string output;
};

llvm::Error Write(const std::string& page, const std::string& output) {
  // Replacing a device, such as /dev/stdout, would not write to it.
  if (output.empty() || output == "/dev/stdout")
    return WriteAll(STDOUT_FILENO, page, "standard output");
  std::error_code ignored;
  if (std::filesystem::is_other(output, ignored)) {
    return MakeError(Quoted(output) + " is not a regular file; leave out -o for standard output");
  }
  return ReplaceFile(output, page, audit::kFileMode);
}

llvm::Expected<int> Report(const Options& options) {
  CORDON_ASSIGN(audit::RunFilter filter, options.runs.Parse());
  if (!options.run.empty() && !filter.run.empty()) return MakeError("give RUN or --run, not both");
  if (!options.run.empty()) filter.run = options.run;
  if (options.output.empty() && ::isatty(STDOUT_FILENO) == 1) {
    return MakeError("the report is an HTML page; name its file with -o FILE");
  }
  audit::Report report;
  const auto make = [&](audit::StoreSource& source) -> llvm::Error {
    const bool pinned = !options.key.empty();
    CORDON_ASSIGN(const audit::PublicKey key,
                  audit::LoadPublicKey(pinned ? options.key : source.index().store.PublicKey()));
    CORDON_ASSIGN(report, audit::MakeReport(source, filter, {key, pinned}));
    return llvm::Error::success();
  };
  CORDON_TRY(AskStore(make));
  CORDON_TRY(Write(report.page, options.output));
  if (report.status <= audit::Trust::kUnfinished) return kExitOk;
  PrintNotes({"the evidence failed verification, and the report says where"});
  return kExitFinding;
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("report", "Verify runs and write one HTML page about them");
  command.Positional("RUN", options->run, "A run's id, its start, or 'last'; every run by default")
      .Option("-o,--output", "FILE", options->output, "Where to write; standard output by default")
      .Option("--key", "FILE", options->key, "Trust this public key instead of the store's own");
  options->runs.Declare(command);
  command.Action([options] { return StatusOf(Report(*options)); });
}

const Registration kRegistration("audit report", Declare);

}  // namespace
}  // namespace cordon::cli::audit_report_command
