#include "compiler/report/finding_report.h"

#include <algorithm>
#include <filesystem>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/load.h"
#include "compiler/report/json.h"
#include "support/paths.h"

namespace cordon::report {
namespace {

// From 1, in characters.
size_t ColumnAt(const Diagnostic& finding, size_t byte_column) {
  const std::string_view before = std::string_view(finding.source_line).substr(0, byte_column - 1);
  return byte_column - std::ranges::count_if(before, [](char c) { return (c & 0xc0) == 0x80; });
}

size_t StartColumn(const Diagnostic& finding) { return ColumnAt(finding, finding.span.column); }

// Just past the end.
size_t EndColumn(const Diagnostic& finding) {
  return ColumnAt(finding, finding.span.column + std::max<size_t>(finding.span.length, 1));
}

// Annotations are matched to files by their text.
std::string PlainPath(const Diagnostic& finding) { return Normalised(finding.path); }

std::string PercentEncoded(std::string_view text, llvm::function_ref<bool(char)> keep) {
  std::string encoded;
  for (const char c : text) {
    encoded += keep(c) ? std::string(1, c) : "%" + llvm::toHex(llvm::StringRef(&c, 1));
  }
  return encoded;
}

std::string AsJson(const Findings& findings) {
  Json list = Json::array();
  for (const Diagnostic& finding : findings.diagnostics) {
    Json item = {{"file", Lossless(finding.path)}, {"line", finding.span.line},
                 {"column", finding.span.column},  {"severity", SeverityName(finding.severity)},
                 {"code", finding.code},           {"message", finding.message}};
    if (!finding.suggestion.empty()) item["suggestion"] = finding.suggestion;
    list.push_back(std::move(item));
  }
  return Line({{"ok", findings.ok}, {"diagnostics", list}});
}

// In SARIF, brackets make links and braces make placeholders.
Json SarifMessage(const std::string& message) {
  std::string text;
  for (const char c : message) {
    if (c == '[' || c == ']') text += '\\';
    if (c == '{' || c == '}') text += c;
    text += c;
  }
  return {{"text", text}};
}

Json SarifLocation(const Diagnostic& finding) {
  const std::string path = PlainPath(finding);
  const std::string uri = PercentEncoded(
      path, [](char c) { return llvm::isAlnum(c) || llvm::StringRef("-._~/").contains(c); });
  const Json region = {{"startLine", finding.span.line},
                       {"startColumn", StartColumn(finding)},
                       {"endColumn", EndColumn(finding)}};
  return {{"physicalLocation",
           {{"artifactLocation", {{"uri", path.starts_with('/') ? "file://" + uri : uri}}},
            {"region", region}}}};
}

std::string AsSarif(const Findings& findings) {
  std::vector<std::string_view> codes;
  Json rules = Json::array();
  Json results = Json::array();
  for (const Diagnostic& finding : findings.diagnostics) {
    const size_t index = std::ranges::find(codes, finding.code) - codes.begin();
    if (index == codes.size()) {
      codes.push_back(finding.code);
      Json rule = {{"id", finding.code},
                   {"defaultConfiguration", {{"level", SeverityName(finding.severity)}}}};
      if (llvm::is_contained(LintNames(), finding.code)) {
        const std::string name(finding.code);
        rule["help"] = {{"text", "Cordon's docs/reference/lints.md explains " + name +
                                     ". To accept it, write in the policy: waive " + name +
                                     " \"REASON\""}};
      }
      rules.push_back(std::move(rule));
    }
    results.push_back({{"ruleId", finding.code},
                       {"ruleIndex", index},
                       {"level", SeverityName(finding.severity)},
                       {"message", SarifMessage(finding.message)},
                       {"locations", Json::array({SarifLocation(finding)})}});
  }
  Json notifications = Json::array();
  for (const std::string& why : findings.unreadable) {
    notifications.push_back({{"level", "error"}, {"message", SarifMessage(why)}});
  }
  const Json invocation = {{"executionSuccessful", notifications.empty()},
                           {"toolExecutionNotifications", notifications}};
  const Json run = {
      {"tool", {{"driver", {{"name", "cordon"}, {"version", CORDON_VERSION}, {"rules", rules}}}}},
      {"invocations", Json::array({invocation})},
      {"columnKind", "unicodeCodePoints"},
      {"results", results}};
  return Line({{"version", "2.1.0"}, {"runs", Json::array({run})}});
}

std::string AsGithub(const Findings& findings) {
  const auto in_message = [](char c) { return c != '%' && c != '\r' && c != '\n'; };
  const auto in_property = [&](char c) { return in_message(c) && c != ':' && c != ','; };
  std::string text;
  for (const Diagnostic& finding : findings.diagnostics) {
    text += llvm::join_items(
        "", "::", SeverityName(finding.severity).data(),
        " file=", PercentEncoded(Lossless(PlainPath(finding)), in_property),
        ",line=", std::to_string(finding.span.line), ",col=", std::to_string(StartColumn(finding)),
        ",endColumn=", std::to_string(EndColumn(finding) - 1), ",title=", std::string(finding.code),
        "::", PercentEncoded(finding.message, in_message), "\n");
  }
  for (const std::string& why : findings.unreadable) {
    text += "::error::" + PercentEncoded(why, in_message) + "\n";
  }
  return text;
}

}  // namespace

std::string FormatFindings(const Findings& findings, std::string_view format) {
  if (format == "json") return AsJson(findings);
  return format == "sarif" ? AsSarif(findings) : AsGithub(findings);
}

}  // namespace cordon::report
