// cordon check: the errors and warnings of policy files.
#include <cstdio>
#include <memory>

#include <nlohmann/json.hpp>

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
  using Json = nlohmann::ordered_json;
  Json list = Json::array();
  for (const Diagnostic& finding : findings) {
    Json item = {{"file", IsUtf8(finding.path) ? finding.path : Printable(finding.path)},
                 {"line", finding.span.line},
                 {"column", finding.span.column},
                 {"severity", SeverityName(finding.severity)},
                 {"code", finding.code},
                 {"message", finding.message}};
    if (!finding.suggestion.empty()) item["suggestion"] = finding.suggestion;
    list.push_back(std::move(item));
  }
  return Json{{"ok", ok}, {"diagnostics", list}}.dump(-1, ' ', false,
                                                      Json::error_handler_t::replace);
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

void Declare(Command& root) {
  const auto arguments = std::make_shared<Arguments>();
  root.Subcommand("check", "Report the errors and warnings of policy files")
      .Positionals("FILE", arguments->files, "Policy files, or folders of compiled bundles")
      .Required()
      .Choice("--format", {"text", "json"}, arguments->format, "How to report (default: text)")
      .Repeated("--set", "NAME=VALUE", arguments->load.set, "Give a param a value")
      .Option("--name", "POLICY", arguments->load.name, "The main policy, in a file with several")
      .Action([arguments] { return Check(*arguments); });
}

const Registration kRegistration("check", Declare);

}  // namespace
}  // namespace cordon::cli
