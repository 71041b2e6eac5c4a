// cordon check: the errors and warnings of policy files.
#include <cstdio>
#include <memory>

#include <llvm/Support/JSON.h>

#include "cli/commands.h"
#include "compiler/check/load.h"
#include "support/text.h"

namespace cordon::cli {
namespace {

struct Arguments {
  std::vector<std::string> files;
  std::string format = "text";
  LoadOptions load{.keep_required_params = true, .whole_file = true};
};

std::string AsJson(const std::vector<Diagnostic>& findings, bool ok) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::json::OStream json(out);
  json.object([&] {
    json.attribute("ok", ok);
    json.attributeArray("diagnostics", [&] {
      for (const Diagnostic& finding : findings) {
        json.object([&] {
          json.attribute("file", IsUtf8(finding.path) ? finding.path : Printable(finding.path));
          json.attribute("line", finding.span.line);
          json.attribute("column", finding.span.column);
          json.attribute("severity", llvm::StringRef(SeverityName(finding.severity)));
          json.attribute("code", llvm::StringRef(finding.code));
          json.attribute("message", finding.message);
          if (!finding.suggestion.empty()) json.attribute("suggestion", finding.suggestion);
        });
      }
    });
  });
  return out.str();
}

int Check(const Arguments& arguments) {
  int status = kExitOk;
  std::vector<Diagnostic> findings;
  for (const std::string& file : arguments.files) {
    llvm::Expected<LoadedPolicy> loaded = LoadPolicy(file, arguments.load);
    if (!loaded) {
      status = Fail(loaded.takeError(), kExitUsage);
      continue;
    }
    if (loaded->has_errors && status == kExitOk) status = kExitFinding;
    if (arguments.format == "text") std::fputs(loaded->diagnostics.c_str(), stderr);
    findings.insert(findings.end(), loaded->findings.begin(), loaded->findings.end());
  }
  if (arguments.format == "json") std::puts(AsJson(findings, status == kExitOk).c_str());
  return status;
}

}  // namespace

void DeclareCheck(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  root.Subcommand("check", "Report the errors and warnings of policy files")
      .Positionals("FILE", arguments->files, "Policy files, or folders of compiled bundles")
      .Required()
      .Choice("--format", {"text", "json"}, arguments->format, "How to report (default: text)")
      .Repeated("--set", "NAME=VALUE", arguments->load.set, "Give a param a value")
      .Option("--name", "POLICY", arguments->load.name, "The main policy, in a file with several")
      .Action([arguments] { return Check(*arguments); });
}

}  // namespace cordon::cli
