// cordon check: the errors and warnings of policy files.
#include <algorithm>
#include <cstdio>
#include <memory>
#include <set>

#include "cli/commands.h"
#include "compiler/check/load.h"
#include "compiler/report/finding_report.h"

namespace cordon::cli::check_command {
namespace {

struct Arguments {
  std::vector<std::string> files;
  std::string format = "text";
  bool strict = false;
  LoadOptions load{.keep_required_params = true, .whole_file = true};
};

int Check(const Arguments& arguments) {
  int status = kExitOk;
  report::Findings findings;
  std::set<std::string> seen;  // Several files may use the same one.
  for (const std::string& file : arguments.files) {
    llvm::Expected<LoadedPolicy> loaded = LoadPolicy(file, arguments.load);
    if (!loaded) {
      findings.unreadable.push_back(llvm::toString(loaded.takeError()));
      status = Fail(MakeError(findings.unreadable.back()), kExitUsage);
      continue;
    }
    if (loaded->has_errors || (arguments.strict && !loaded->findings.empty())) {
      status = std::max(status, kExitFinding);
    }
    if (arguments.format == "text") std::fputs(loaded->diagnostics.c_str(), stderr);
    for (const Diagnostic& finding : loaded->findings) {
      if (seen.insert(finding.Render()).second) findings.diagnostics.push_back(finding);
    }
  }
  findings.ok = status == kExitOk;
  if (arguments.format != "text") {
    std::fputs(report::FormatFindings(findings, arguments.format).c_str(), stdout);
  }
  return status;
}

void Declare(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  root.Subcommand("check", "Report the errors and warnings of policy files")
      .Positionals("FILE", arguments->files, "Policy files, or folders of compiled bundles")
      .Required()
      .Choice("--format", {"text", "json", "sarif", "github"}, arguments->format,
              "How to report (default: text)")
      .Repeated("--set", "NAME=VALUE", arguments->load.set, "Give a param a value")
      .Option("--name", "POLICY", arguments->load.name, "The main policy, in a file with several")
      .Repeated("--within", "FILE", arguments->load.within, "Prove the policy within this ceiling")
      .Flag("--strict", arguments->strict, "Exit 1 on a warning too")
      .Action([arguments] { return Check(*arguments); });
}

const Registration kRegistration("check", Declare);

}  // namespace
}  // namespace cordon::cli::check_command
