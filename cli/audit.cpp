#include "cli/audit.h"

#include <cstdio>

#include "audit/review/time_span.h"
#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli {

void RunFlags::Declare(Command& command) {
  command.Option("--run", "ID|last", run, "Only this run; the start of its id is enough")
      .Option("--since", "TIME", since, "From this time on: 2h, yesterday, a date, or RFC 3339")
      .Option("--until", "TIME", until, "Up to and including this time")
      .Option("--policy", "NAME", policy, "Only runs under the policy of this name")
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

void DeclareAuditFormat(Command& command, std::string& format) {
  command.Choice("--format", {"text", "json"}, format, "How to print the answer; text by default");
}

llvm::Expected<audit::Catalog> OpenCatalog() {
  CORDON_ASSIGN(const std::string location, audit::StoreLocation());
  return audit::ReadCatalog(location);
}

std::string ShortTime(std::string_view time) {
  const size_t fraction = time.find('.');
  return std::string(time.substr(0, fraction)) + (fraction == std::string_view::npos ? "" : "Z");
}

void PrintLine(std::string_view line) {
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fputc('\n', stdout);
}

const Registration kRegistration("audit", [](Command& root) {
  root.Subcommand("audit", "Review and verify the evidence of past runs");
});

}  // namespace cordon::cli
