#include <memory>
#include <span>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/journal/event.h"
#include "audit/review/query.h"
#include "audit/review/table.h"
#include "cli/audit.h"
#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli {
namespace {

struct Options {
  RunFlags runs;
  audit::Query query;
  std::string format;
};

// A misspelt value would match nothing, and look like good news.
llvm::Error CheckValues(const std::string& what, const std::vector<std::string>& values,
                        std::span<const std::string_view> known) {
  for (const std::string& value : values) {
    if (llvm::is_contained(known, value)) continue;
    return MakeError(llvm::Twine("unknown ") + what + " " + Quoted(value) + "; the " + what +
                     "s are " +
                     llvm::join(std::vector<std::string>(known.begin(), known.end()), ", "));
  }
  return llvm::Error::success();
}

std::string DetailCell(const audit::JsonObject& event) {
  std::vector<std::string> parts;
  const auto add = [&parts](const char* label, const std::string& value) {
    if (!value.empty()) parts.push_back(label + value);
  };
  if (const std::optional<int64_t> count = event.Number("count")) {
    parts.push_back(std::to_string(*count) + " times");
  }
  add("", event.Bytes("phase"));
  add("", event.Object("outcome").Bytes("kind"));
  add("", event.Bytes("errno"));
  // The usual reasons only repeat the rule's column.
  const std::string reason = event.Bytes("reason");
  if (reason != "rule" && reason != "default") add("", reason);
  add("fix: ", event.Bytes("fix"));
  return llvm::join(parts, "; ");
}

std::vector<std::string> Row(const audit::JsonObject& event) {
  const std::optional<int64_t> pid = event.Number("pid");
  return {ShortTime(event.Text("time")),
          event.Bytes("run").substr(0, 8),
          event.Bytes("kind"),
          event.Bytes("verdict"),
          event.Bytes("target"),
          pid ? std::to_string(*pid) : "",
          event.Bytes("program"),
          event.Bytes("rule"),
          DetailCell(event)};
}

llvm::Error PrintAnswer(const Options& options) {
  audit::Query query = options.query;
  CORDON_TRY(CheckValues("verdict", query.verdicts, audit::kVerdictNames));
  CORDON_TRY(CheckValues("kind", query.kinds, audit::kKindNames));
  CORDON_ASSIGN(query.runs, options.runs.Parse());
  CORDON_ASSIGN(const audit::Catalog catalog, OpenCatalog());
  audit::Table table(
      stdout, {"TIME", "RUN", "KIND", "VERDICT", "TARGET", "PID", "PROGRAM", "RULE", "DETAIL"});
  const auto print = [&](const audit::JsonObject& event, std::string_view line) {
    if (options.format == "json") {
      PrintLine(line);
    } else {
      table.Add(Row(event));
    }
  };
  CORDON_ASSIGN(const audit::QueryResult result, audit::RunQuery(catalog, query, print));
  table.Flush();
  std::fflush(stdout);
  for (const std::string& note : audit::ExplainResult(query, result)) {
    std::fprintf(stderr, "cordon: %s\n", note.c_str());
  }
  if (result.problems.empty()) return llvm::Error::success();
  return MakeError("the answer is incomplete; see 'cordon audit verify'\n  " +
                   llvm::join(result.problems, "\n  "));
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("query", "Print the events that match every filter");
  options->runs.Declare(command);
  command.List("--verdict", "V[,V...]", options->query.verdicts, "allow, deny or kill")
      .List("--kind", "K[,K...]", options->query.kinds, "Such as syscall or lifecycle")
      .Option("--target", "GLOB", options->query.target, "The syscall's name, path or host:port");
  DeclareAuditFormat(command, options->format);
  command.Action([options] {
    llvm::Error error = PrintAnswer(*options);
    return error ? Fail(std::move(error), kExitUsage) : kExitOk;
  });
}

const Registration kRegistration("audit query", Declare);

}  // namespace
}  // namespace cordon::cli
