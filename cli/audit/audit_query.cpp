#include <memory>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/journal/plural.h"
#include "audit/review/calls.h"
#include "audit/review/coverage.h"
#include "audit/review/exposure.h"
#include "cli/audit/audit.h"
#include "cli/commands.h"
#include "support/text.h"

namespace cordon::cli::audit_query_command {
namespace {

struct Options {
  QueryFlags query;
  std::vector<std::string> group_by;
  std::vector<std::string> calls;
  bool count = false;
  std::string could_read;
  std::string from;
  std::string format;
};

llvm::Error CheckUsage(const Options& options) {
  const std::vector<std::string_view> known = audit::GroupFields();
  for (const std::string& field : options.group_by) {
    if (llvm::count(options.group_by, field) > 1) {
      return MakeError("--group-by names " + Quoted(field) + " twice");
    }
    if (llvm::is_contained(known, field) || field.starts_with(audit::kLabelField)) continue;
    return MakeError("cannot group by " + Quoted(field) + "; the fields are " +
                     llvm::join(std::vector<std::string>(known.begin(), known.end()), ", ") +
                     " and label:KEY");
  }
  const QueryFlags& query = options.query;
  const bool about_events = !query.verdicts.empty() || !query.kinds.empty() ||
                            !query.target.empty() || !query.secret.empty() || !query.git.empty() ||
                            !query.repositories.empty() || !query.tools.empty() ||
                            !options.group_by.empty() || options.count || !options.calls.empty();
  if (!options.could_read.empty() && about_events) {
    return MakeError(
        "--could-read lists runs, not events, so it takes only the flags that choose "
        "runs: --run, --since, --until, --policy and --label");
  }
  return llvm::Error::success();
}

// These two return whether anything matched.
llvm::Expected<bool> PrintEvents(audit::Source& source, const audit::Query& query,
                                 audit::Format format) {
  audit::EventsOut events(stdout, format);
  bool any = false;
  CORDON_TRY(source.ForEachEvent(query, [&](std::string_view line) {
    any = true;
    events.Add(line);
    return CheckOutput();
  }));
  events.Flush();
  return any;
}

llvm::Expected<bool> PrintGroups(audit::Source& source, const audit::Query& query,
                                 const std::vector<std::string>& fields, audit::Format format) {
  std::vector<std::string> names = fields;
  names.insert(names.end(), {"count", "bytes_out", "bytes_in"});
  audit::RowsOut rows(stdout, format, names);
  bool any = false;
  CORDON_TRY(source.ForEachGroup(query, fields, [&](const audit::Group& group) {
    any = any || group.count > 0 || !fields.empty();
    std::vector<audit::Cell> cells;
    for (const auto& [field, key] : llvm::zip(fields, group.keys)) {
      int64_t number = 0;
      const bool numeric = (field == "pid" || field == "status") && llvm::to_integer(key, number);
      cells.push_back(numeric ? audit::Cell(number) : audit::TextCell(key));
    }
    cells.insert(cells.end(), {group.count, group.bytes_out, group.bytes_in});
    rows.Add(cells);
  }));
  rows.Flush();
  if (any || !fields.empty()) return any;
  // An open connection or request matches, but has a count of 0.
  CORDON_TRY(source.ForEachEvent(query, [&any](std::string_view /*line*/) {
    any = true;
    return llvm::Error::success();
  }));
  return any;
}

llvm::Error PrintExposures(audit::Source& source, const audit::RunFilter& filter,
                           const std::vector<std::string>& names, audit::Format format) {
  audit::RowsOut rows(stdout, format,
                      {"run", "started", "policy", "access", "host_path", "seen_as", "rule"});
  audit::JsonParser parser;
  uint64_t runs = 0;
  uint64_t exposed = 0;
  uint64_t hidden = 0;
  uint64_t unknown = 0;
  CORDON_TRY(source.ForEachRun(filter, [&](const audit::RunEntry& run) {
    const audit::JsonObject start = parser.Parse(run.start);
    std::vector<audit::Exposure> exposures = audit::FindExposures(start, names);
    const bool covered = std::erase_if(exposures, [](const auto& e) { return e.hidden; }) > 0;
    for (const audit::Exposure& exposure : exposures) {
      rows.Add({run.id, audit::ShortTime(run.started), start.Object("policy").Bytes("name"),
                exposure.access, exposure.host_path, exposure.seen_as, exposure.rule});
    }
    ++runs;
    exposed += exposures.empty() ? 0 : 1;
    hidden += exposures.empty() && covered ? 1 : 0;
    unknown += start.Objects("mounts").empty() ? 1 : 0;
    if (!start && !run.problem.empty()) source.AddProblem(run.id, run.problem);
    return CheckOutput();
  }));
  rows.Flush();
  const auto of_all = [runs](uint64_t some) {
    return std::to_string(some) + " of " + audit::Plural(runs, "run");
  };
  PrintNotes({of_all(exposed) + " could read " + Quoted(names.back()) + " or a part of it"});
  if (hidden > 0) PrintNotes({"mounted but hidden in " + of_all(hidden)});
  PrintNotes({unknown > 0 ? "not observed in " + of_all(unknown) + ": mounts"
                          : "observed in " + of_all(runs) + ": mounts"});
  return llvm::Error::success();
}

llvm::Error PrintAnswer(const Options& options, audit::Query query, audit::Source& source) {
  const audit::Format format = ParseFormat(options.format);
  if (!options.could_read.empty()) {
    std::vector<std::string> names = audit::HostNames(options.could_read);
    // This machine's symbolic links do not apply to other machines.
    if (!options.from.empty()) names.resize(1);
    return PrintExposures(source, query.runs, names, format);
  }
  if (!options.calls.empty()) {
    CORDON_ASSIGN(query.within, audit::FindCalls(source, query.runs, options.calls));
    if (query.within->empty()) {
      PrintNotes({"no call matches"});
      return llvm::Error::success();
    }
  }
  CORDON_ASSIGN(const bool any, options.count || !options.group_by.empty()
                                    ? PrintGroups(source, query, options.group_by, format)
                                    : PrintEvents(source, query, format));
  CORDON_ASSIGN(const std::vector<std::string> notes, audit::ExplainAnswer(source, query, any));
  PrintNotes(notes);
  return llvm::Error::success();
}

void Declare(Command& parent) {
  auto options = std::make_shared<Options>();
  Command command = parent.Subcommand("query", "Print or count the events that match every filter");
  options->query.Declare(command);
  command
      .Repeated("--call", "N|K=V", options->calls,
                "Only during a detached sandbox's call with this number or label; may be repeated")
      .Flag("--count", options->count, "Print only how many there are, and their bytes")
      .List("--group-by", "FIELD[,FIELD...]", options->group_by,
            "Count by fields such as run, rule, target, host, hour or label:KEY")
      .Option("--could-read", "HOSTPATH", options->could_read,
              "List the runs that had this path of the host mounted");
  DeclareSource(command, options->from);
  DeclareRowFormat(command, options->format);
  Answer(command, [options]() -> llvm::Error {
    CORDON_TRY(CheckUsage(*options));
    CORDON_ASSIGN(const audit::Query query, options->query.Parse());
    return Ask(options->from,
               [&](audit::Source& source) { return PrintAnswer(*options, query, source); });
  });
}

const Registration kRegistration("audit query", Declare);

}  // namespace
}  // namespace cordon::cli::audit_query_command
