#include "cli/audit/audit.h"

#include <cstdio>
#include <span>
#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/export/clickhouse_source.h"
#include "audit/journal/event.h"
#include "audit/journal/time_span.h"
#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli {
namespace {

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

}  // namespace

void RunFlags::Declare(Command& command, const std::string& policy_flag) {
  command.Option("--run", "ID|last", run, "Only this run; the start of its id is enough")
      .Option("--since", "TIME", since, "From this time on: 2h, yesterday, a date, or RFC 3339")
      .Option("--until", "TIME", until, "Up to and including this time")
      .Option(policy_flag, "NAME", policy, "Only runs under the policy of this name")
      .Repeated("--label", "K=V", labels, "Only runs with this label; may be repeated");
}

llvm::Expected<audit::RunFilter> RunFlags::Parse() const {
  audit::RunFilter filter{.run = run, .policy = policy};
  const audit::Time now = audit::Now();
  if (!since.empty()) {
    CORDON_ASSIGN(const audit::TimeSpan span, audit::ParseTimeSpan(since, now));
    filter.since = span.begin;
  }
  if (!until.empty()) {
    CORDON_ASSIGN(const audit::TimeSpan span, audit::ParseTimeSpan(until, now));
    filter.until = span.end;
    if (filter.until <= filter.since) return MakeError("--until is earlier than --since");
  }
  for (const std::string& label : labels) {
    const size_t equals = label.find('=');
    if (equals == std::string::npos) return MakeError("--label takes K=V, not " + Quoted(label));
    filter.labels.emplace_back(label.substr(0, equals), label.substr(equals + 1));
  }
  return filter;
}

void QueryFlags::Declare(Command& command, const std::string& policy_flag) {
  runs.Declare(command, policy_flag);
  command.List("--verdict", "V[,V...]", verdicts, "allow, deny or kill")
      .List("--kind", "K[,K...]", kinds, "Such as syscall, exec, file, connect or http")
      .Option("--target", "GLOB", target, "The syscall's name, path or host:port")
      .Option("--secret", "NAME", secret, "Only the requests that used this secret")
      .List("--git", "OP[,OP...]", git, "Only git's requests to fetch, push or delete")
      .List("--repository", "PATH[,PATH...]", repositories, "Only these repositories, without .git")
      .List("--tool", "NAME[,NAME...]", tools, "Only the calls of these MCP tools");
}

llvm::Expected<audit::Query> QueryFlags::Parse() const {
  CORDON_TRY(CheckValues("verdict", verdicts, audit::kVerdictNames));
  CORDON_TRY(CheckValues("kind", kinds, audit::kKindNames));
  audit::Query query{.verdicts = verdicts, .kinds = kinds, .secret = secret};
  CORDON_TRY(CheckValues("git operation", git,
                         std::array<std::string_view, 3>{"fetch", "push", "delete"}));
  query.operation = {{"git", git}, {"repository", repositories}, {"tool", tools}};
  std::erase_if(query.operation, [](const auto& field) { return field.second.empty(); });
  CORDON_ASSIGN(query.runs, runs.Parse());
  if (!target.empty()) {
    CORDON_ASSIGN(query.target, Glob::Parse(target));
  }
  return query;
}

void DeclareRowFormat(Command& command, std::string& format) {
  command.Choice("--format", {"text", "json", "csv"}, format,
                 "How to print the answer; a table by default");
}

audit::Format ParseFormat(const std::string& format) {
  if (format == "json") return audit::Format::kJson;
  return format == "csv" ? audit::Format::kCsv : audit::Format::kText;
}

void DeclareAuditFormat(Command& command, std::string& format) {
  command.Choice("--format", {"text", "json"}, format, "How to print the answer; text by default");
}

llvm::Error AskStore(llvm::function_ref<llvm::Error(audit::StoreSource&)> question) {
  CORDON_ASSIGN(const std::string location, audit::StoreLocation());
  return audit::WithIndex({location}, [question](audit::Index& index) -> llvm::Error {
    static bool noted = false;
    if (!index.fallback.empty() && !std::exchange(noted, true)) {
      PrintNotes({"using a temporary index: " + index.fallback});
    }
    audit::StoreSource source(index);
    CORDON_TRY(question(source));
    return source.TakeProblems();
  });
}

void DeclareSource(Command& command, std::string& url) {
  command.Option("--from", "URL", url, "Ask the ClickHouse database that 'audit ship' sends to");
}

llvm::Error Ask(const std::string& url, llvm::function_ref<llvm::Error(audit::Source&)> question) {
  if (url.empty()) return AskStore([question](audit::Source& source) { return question(source); });
  CORDON_ASSIGN(audit::ClickHouse server, audit::ClickHouse::FromUrl(url));
  audit::ClickHouseSource source(std::move(server));
  CORDON_TRY(question(source));
  return source.TakeProblems();
}

void Answer(Command& command, std::function<llvm::Error()> answer) {
  command.Action([answer = std::move(answer)] {
    llvm::Error error = answer();
    return error ? Fail(std::move(error), kExitUsage) : kExitOk;
  });
}

llvm::Error CheckOutput() {
  return std::ferror(stdout) == 0 ? llvm::Error::success() : SysError("write", "standard output");
}

void PrintNotes(const std::vector<std::string>& notes) {
  std::fflush(stdout);
  for (const std::string& note : notes) std::fprintf(stderr, "cordon: %s\n", note.c_str());
}

void PrintLine(std::string_view line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

const Registration kRegistration("audit", [](Command& root) {
  root.Subcommand("audit", "Review and verify the evidence of past runs");
});

}  // namespace cordon::cli
