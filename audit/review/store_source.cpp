// The queries force SQLite's plan. A few targets are looked up in their index; anything else scans
// only the stretches of the chosen runs in which a wanted shape occurs.
#include "audit/review/store_source.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/Sequence.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/index/functions.h"
#include "audit/index/line_cursor.h"
#include "audit/index/tables.h"
#include "audit/journal/base64.h"
#include "audit/journal/line_reader.h"
#include "audit/store/record.h"

namespace cordon::audit {
namespace {

// Past this many seeks, one for each target in each chunk, a scan is about as quick.
constexpr int64_t kMaxSeeks = 200'000;
constexpr int64_t kMaxListedTargets = 5000;
constexpr const char* kEverything = "1";

std::string All(const std::vector<std::string>& conditions) {
  return conditions.empty() ? kEverything : llvm::join(conditions, " AND ");
}

std::string OneOf(const std::string& column, const std::vector<std::string>& values) {
  return column + " IN (" + llvm::join(llvm::map_range(values, SqliteText), ", ") + ")";
}

std::string ShapeCondition(const Query& query) {
  std::vector<std::string> conditions;
  if (!query.kinds.empty()) conditions.push_back(OneOf("kind", query.kinds));
  if (!query.verdicts.empty()) conditions.push_back(OneOf("verdict", query.verdicts));
  if (!query.secret.empty()) conditions.push_back(OneOf("secret", {query.secret}));
  for (const auto& [field, values] : query.operation) conditions.push_back(OneOf(field, values));
  return conditions.empty() ? "" : "shape IN (SELECT id FROM shapes WHERE " + All(conditions) + ")";
}

std::string MatchingStrings(const Glob& glob) {
  const std::string start = "SELECT id FROM strings WHERE text ";
  if (glob.is_literal()) return start + "= " + SqliteText(glob.prefix());
  std::string after = glob.prefix();
  after.erase(after.find_last_not_of('\xff') + 1);
  if (!after.empty()) ++after.back();
  return start + "> '' AND text >= " + SqliteText(glob.prefix()) +
         (after.empty() ? "" : " AND text < " + SqliteText(after)) + " AND wanted(text)";
}

// For each run, the ids from its first call's line to its last line.
std::string Bounds(const std::vector<RunCalls>& runs) {
  const auto row = [](const RunCalls& calls) {
    return "(" + SqliteText(calls.run) + "," + std::to_string(calls.first_line) + ")";
  };
  return "SELECT (number << 32) + column2 AS first, (number << 32) + lines AS last FROM (VALUES " +
         llvm::join(llvm::map_range(runs, row), ",") + ") CROSS JOIN run_rows r ON r.id = column1";
}

std::string CallCondition(const std::vector<RunCalls>& runs) {
  std::vector<std::string> rows;
  for (const RunCalls& calls : runs) {
    for (const int64_t number : calls.numbers)
      rows.push_back("(" + SqliteText(calls.run) + "," + std::to_string(number) + ")");
  }
  return "(e.id >> 32, e.call) IN (SELECT number, column2 FROM (VALUES " + llvm::join(rows, ",") +
         ") CROSS JOIN run_rows r ON r.id = column1)";
}

// A pruned run has only its record left, which holds the same facts.
std::string RecordFacts(const RunPaths& run) {
  const auto record = ToOptional(ReadRegularFile(run.Record(), kMaxRecordBytes));
  if (!record) return "";
  JsonParser parser;
  const std::string statement =
      DecodeBase64(parser.Parse(*record).Object("dsseEnvelope").Text("payload")).value_or("");
  const JsonObject predicate = parser.Parse(statement).Object("predicate");
  return predicate ? predicate.Json() : "";
}

llvm::Error ReadFacts(const RunRow& run, const RunPaths& paths, RunEntry& entry) {
  if (run.ledger.pruned) entry.start = entry.end = RecordFacts(paths);
  if (run.journal.version == 0) return llvm::Error::success();
  LineCursor journal;
  CORDON_TRY(journal.Open(paths.Journal()));
  CORDON_ASSIGN(const std::optional<std::string_view> first, journal.At(0));
  entry.start = first.value_or("");
  if (run.journal.end_offset > 0) {
    CORDON_ASSIGN(const std::optional<std::string_view> last, journal.At(run.journal.end_offset));
    entry.end = last.value_or("");
  }
  if (entry.start.empty() || (run.journal.end_offset > 0 && entry.end.empty())) {
    return MakeError("its journal was cut short after it was indexed");
  }
  return llvm::Error::success();
}

// A field in SQL: the column of `e` that determines it, and its text once that is joined as `g`.
struct FieldSql {
  std::string column;
  std::string text;
};

FieldSql SqlFor(const std::string& field) {
  const std::string target = "(SELECT text FROM strings WHERE id = g.target)";
  if (field == "run") return {"", "r.id"};
  if (field == "policy" || field == "machine" || field == "user") return {"", "r." + field};
  if (field.starts_with(kLabelField)) {
    return {"", "(SELECT value FROM run_labels WHERE run = r.number AND key = " +
                    SqliteText(field.substr(kLabelField.size())) + ")"};
  }
  if (field == "target") return {"e.target", target};
  if (field == "host") return {"e.target", "host_of(s.kind, " + target + ")"};
  if (field == "path") return {"e.path", "(SELECT text FROM strings WHERE id = g.path)"};
  if (field == "pid" || field == "call") return {"e." + field, "g." + field};
  if (const size_t length = TimeFieldLength(field)) {
    return {"e.time / 60000000", "substr(rfc3339(g.time), 1, " + std::to_string(length) + ")"};
  }
  return {"shape", "s." + field};
}

}  // namespace

// The rows of event_rows, known as `e`, that match a query. They come in the order of their ids.
struct StoreSource::Selection {
  std::string Clauses() const { return " FROM " + tables + " WHERE " + All(conditions); }

  std::string tables;
  std::vector<std::string> conditions;
  std::string spans;  // The same events as rows of `spans`, if those can stand for them.
};

StoreSource::StoreSource(Index& index) : index_(index), database_(index.database) {
  DefineFunctions(index.database, index.store);
  DefinePredicate(index.database, "wanted",
                  [this](std::string_view text) { return wanted_->Matches(text); });
}

llvm::Expected<std::string> StoreSource::FindRun(const std::string& name) {
  Statement rows(database_, name == "last"
                                ? "SELECT id FROM run_rows ORDER BY number DESC LIMIT 1"
                                : "SELECT id FROM run_rows WHERE id >= " + SqliteText(name) +
                                      " AND id < " + SqliteText(name + "g") + " LIMIT 2");
  std::vector<std::string> ids;
  while (rows.Step()) ids.emplace_back(rows.Text(0));
  CORDON_TRY(database_.Check());
  return OnlyRun(name, ids);
}

llvm::Expected<std::string> StoreSource::RunCondition(const RunFilter& filter) {
  std::vector<std::string> conditions;
  if (!filter.run.empty()) {
    CORDON_ASSIGN(const std::string id, FindRun(filter.run));
    conditions.push_back("r.id = " + SqliteText(id));
  }
  if (!filter.since.empty()) {
    conditions.push_back("(r.finished = '' OR r.finished >= " + SqliteText(filter.since) + ")");
  }
  if (!filter.until.empty()) conditions.push_back("r.began < " + SqliteText(filter.until));
  if (!filter.policy.empty()) {
    conditions.push_back("(r.version = 0 OR r.policy = " + SqliteText(filter.policy) + ")");
  }
  for (const auto& [key, value] : filter.labels) {
    conditions.push_back(
        "(r.version = 0 OR EXISTS(SELECT 1 FROM run_labels WHERE run = r.number AND key = " +
        SqliteText(key) + " AND value = " + SqliteText(value) + "))");
  }
  return All(conditions);
}

llvm::Error StoreSource::ForEachRun(const RunFilter& filter,
                                    llvm::function_ref<llvm::Error(const RunEntry&)> visit) {
  CORDON_ASSIGN(const std::string condition, RunCondition(filter));
  RunReader runs(database_, "WHERE " + condition + " ORDER BY number");
  JsonParser parser;
  while (const std::optional<RunRow> run = runs.Next()) {
    const RunPaths paths = index_.store.Run(run->ledger.date, run->ledger.id);
    RunEntry entry{.id = run->ledger.id,
                   .state = run->state,
                   .problem = run->problem,
                   .started = run->ledger.began.empty() ? run->journal.started : run->ledger.began,
                   .finished = run->ledger.finished,
                   .lines = run->journal.lines,
                   .folder = paths.folder};
    if (llvm::Error error = ReadFacts(*run, paths, entry)) {
      entry.state = RunState::kUnreadable;
      entry.problem = llvm::toString(std::move(error));
    }
    if (const JsonObject facts = parser.Parse(run->ledger.pruned ? entry.start : "")) {
      const std::map<std::string, std::string> labels = facts.StringMap("labels");
      const auto has = [&labels](const auto& wanted) {
        return labels.contains(wanted.first) && labels.at(wanted.first) == wanted.second;
      };
      if (!filter.policy.empty() && facts.Object("policy").Bytes("name") != filter.policy) continue;
      if (!std::ranges::all_of(filter.labels, has)) continue;
    }
    index_.answered = true;
    CORDON_TRY(visit(entry));
  }
  return database_.Check();
}

llvm::Expected<std::vector<RunClass>> StoreSource::Classify(const RunFilter& filter) {
  CORDON_ASSIGN(const std::string condition, RunCondition(filter));
  std::vector<RunClass> classes;
  Statement rows(database_,
                 "SELECT state, (SELECT text FROM strings WHERE id = observed), count(*) "
                 "FROM run_rows r WHERE " +
                     condition + " GROUP BY state, observed");
  while (rows.Step()) {
    classes.push_back({static_cast<RunState>(rows.Number(0)), std::string(rows.Text(1)),
                       static_cast<uint64_t>(rows.Number(2))});
  }
  Statement problems(database_,
                     "SELECT id, problem FROM run_rows r WHERE problem != '' AND " + condition);
  while (problems.Step()) AddProblem(std::string(problems.Text(0)), std::string(problems.Text(1)));
  CORDON_TRY(database_.Check());
  return classes;
}

llvm::Expected<StoreSource::Selection> StoreSource::Select(const Query& query, int64_t first_line) {
  CORDON_ASSIGN(const std::string runs, RunCondition(query.runs));
  if (query.within && query.within->empty()) return Selection{"event_rows e", {"0"}};
  const std::string shapes = ShapeCondition(query);
  const std::string in_runs = "e.id >> 32 IN (SELECT number FROM run_rows r WHERE " + runs + ")";
  Selection selection;
  std::vector<std::string>& conditions = selection.conditions;
  if (!shapes.empty()) conditions.push_back("e." + shapes);
  const std::string spans =
      "spans e WHERE " + All(conditions) + (runs == kEverything ? "" : " AND " + in_runs);
  if (query.within) conditions.push_back(CallCondition(*query.within));
  if (!query.runs.since.empty()) {
    conditions.push_back("e.time >= " + std::to_string(Microseconds(query.runs.since)));
  }
  if (!query.runs.until.empty()) {
    conditions.push_back("e.time < " + std::to_string(Microseconds(query.runs.until)));
  }
  if (query.runs.since.empty() && query.runs.until.empty() && !query.target && !query.within) {
    selection.spans = " FROM " + spans;
  }

  if (query.target) {
    wanted_ = query.target;
    const std::string strings = MatchingStrings(*query.target);
    std::vector<std::string> ids;
    // For one run it is quicker to test its own targets than all that the store has.
    const bool listed = query.runs.run.empty() || query.target->is_literal();
    Statement rows(database_, strings + " LIMIT " + std::to_string(listed ? kMaxListedTargets : 0));
    while (rows.Step()) ids.emplace_back(rows.Text(0));
    const bool few = listed && std::ssize(ids) < kMaxListedTargets;
    conditions.push_back(listed ? "e.target IN (" + (few ? llvm::join(ids, ",") : strings) + ")"
                                : "e.target > 0 AND "
                                  "wanted((SELECT text FROM strings WHERE id = e.target))");
    if (few && ids.empty()) return Selection{"event_rows e", {"0"}};
    const int64_t chunks = database_.Number("SELECT events FROM position") / kRowsPerChunk + 1;
    if (few && query.runs.run.empty() && !query.within && chunks * std::ssize(ids) <= kMaxSeeks) {
      selection.tables = "event_rows e";
      conditions.back() = "e.id IN (SELECT id FROM targets WHERE target IN (" +
                          llvm::join(ids, ",") + ") AND chunk IN (" +
                          llvm::join(llvm::map_range(llvm::seq<int64_t>(0, chunks),
                                                     [](int64_t id) { return std::to_string(id); }),
                                     ",") +
                          "))";
      if (runs != kEverything) {
        conditions.push_back("EXISTS(SELECT 1 FROM run_rows r WHERE number = e.id >> 32 AND " +
                             runs + ")");
      }
      return selection;
    }
  }
  const std::string stretches =
      query.within ? Bounds(*query.within) + " WHERE " + runs
      : shapes.empty() || !query.runs.run.empty()
          ? "SELECT number << 32 AS first, (number << 32) + lines AS last FROM run_rows r WHERE " +
                runs
          : "SELECT min(id) AS first, max(last_id) AS last FROM " + spans + " GROUP BY id >> 32";
  // The LIMIT keeps the order from being optimised away.
  selection.tables = "(" + stretches +
                     " ORDER BY 1 LIMIT -1) CROSS JOIN event_rows e "
                     "ON e.id BETWEEN first + " +
                     std::to_string(first_line) + " AND last";
  return selection;
}

// `events` selects the id, start and checksum of each.
llvm::Error StoreSource::VisitLines(const std::string& events, EventVisitor visit) {
  Statement rows(database_, events);
  Statement find_run(database_, "SELECT id, date FROM run_rows WHERE number = ?");
  LineCursor journal;
  int64_t number = 0;
  std::string id;
  std::string problem;
  while (rows.Step()) {
    if (std::exchange(number, rows.Number(0) >> kLineBits) != rows.Number(0) >> kLineBits) {
      if (!find_run.With(number).Step()) break;
      id = find_run.Text(0);
      problem = llvm::toString(
          journal.Open(index_.store.Run(std::string(find_run.Text(1)), id).Journal()));
    }
    const auto line = problem.empty() ? ToOptional(journal.At(rows.Number(1))) : std::nullopt;
    if (line && *line && LineChecksum(**line) == rows.Number(2)) {
      index_.answered = true;
      CORDON_TRY(visit(**line));
    } else {
      AddProblem(id, !problem.empty()
                         ? problem
                         : "line " + std::to_string(rows.Number(0) - EventId(number, 0) + 1) +
                               " of its journal changed after it was indexed");
    }
  }
  return database_.Check();
}

llvm::Error StoreSource::ForEachEvent(const Query& query, EventVisitor visit) {
  CORDON_ASSIGN(const Selection selection, Select(query));
  return VisitLines("SELECT e.id, start, checksum" + selection.Clauses(), visit);
}

llvm::Error StoreSource::ForEachEventFrom(const Query& query, int64_t first_line,
                                          EventVisitor visit) {
  CORDON_CHECK(!query.runs.run.empty(), "a line's number is within one run");
  CORDON_ASSIGN(const Selection selection, Select(query, first_line));
  return VisitLines("SELECT e.id, start, checksum" + selection.Clauses(), visit);
}

llvm::Error StoreSource::ForEachLatestEvent(const Query& query, int64_t count, EventVisitor visit) {
  // Searches a growing number of the most recently active runs, until it has enough events.
  for (int64_t runs = 1;; runs *= 16) {
    const int64_t horizon =
        database_.Number("SELECT last_time FROM run_rows ORDER BY last_time DESC LIMIT 1 OFFSET " +
                         std::to_string(runs));
    Query recent = query;
    if (horizon > 0) recent.runs.since = std::max(query.runs.since, FormatMicroseconds(horizon));
    CORDON_ASSIGN(const Selection selection, Select(recent));
    const std::string enough = "SELECT 1" + selection.Clauses() + " LIMIT " + std::to_string(count);
    if (horizon > 0 && database_.Number("SELECT count(*) FROM (" + enough + ")") < count) continue;
    return VisitLines("SELECT * FROM (SELECT e.id, start, checksum, time" + selection.Clauses() +
                          " ORDER BY time DESC, e.id DESC LIMIT " + std::to_string(count) +
                          ") ORDER BY time, id",
                      visit);
  }
}

llvm::Error StoreSource::ForEachGroup(const Query& query, const std::vector<std::string>& fields,
                                      llvm::function_ref<void(const Group&)> visit) {
  CORDON_ASSIGN(const Selection selection, Select(query));
  // Events are first added up by the index's numbers, so that few rows are turned into text.
  std::vector<std::string> columns = {"e.shape"};
  std::string keys;
  std::vector<std::string> names;
  bool spans_suffice = !selection.spans.empty();
  for (const std::string& field : fields) {
    const FieldSql sql = SqlFor(field);
    columns.push_back(sql.column.empty() ? "e.id >> 32" : sql.column);
    spans_suffice = spans_suffice && !sql.column.starts_with("e.");
    names.push_back("k" + std::to_string(names.size()));
    keys += ", " + sql.text + " AS " + names.back();
  }
  const std::string sums =
      "SELECT e.id >> 32 AS run, e.shape, " +
      std::string(spans_suffice ? "" : "target, path, pid, call, time, ") +
      "total(count) AS count, total(bytes_out) AS bytes_out, total(bytes_in) AS bytes_in" +
      (spans_suffice ? selection.spans : selection.Clauses()) + " GROUP BY " +
      llvm::join(columns, ", ");
  const auto bytes = [](const std::string& column) {
    return ", max(total(iif(s.kind = 'connect', g." + column +
           ", 0)), total(iif(s.kind = 'connect', 0, g." + column + ")))";
  };
  Statement rows(database_, "SELECT total(g.count) AS n" + bytes("bytes_out") + bytes("bytes_in") +
                                keys + " FROM (" + sums +
                                ") g CROSS JOIN shapes s ON s.id = g.shape "
                                "CROSS JOIN run_rows r ON r.number = g.run" +
                                (names.empty() ? "" : " GROUP BY " + llvm::join(names, ", ")) +
                                GroupOrder(fields));
  for (Waiting waiting(database_, "counting"); rows.Step();) {
    waiting.End();
    Group group{{}, rows.Number(0), rows.Number(1), rows.Number(2)};
    for (int i = 0; i < std::ssize(fields); ++i) group.keys.emplace_back(rows.Text(3 + i));
    index_.answered = true;
    visit(group);
  }
  return database_.Check();
}

llvm::Expected<std::vector<RunPlace>> StoreSource::PlacesFrom(const std::string& first) {
  std::vector<RunPlace> places;
  Statement rows(database_,
                 "SELECT id, lines, state FROM run_rows WHERE number >= "
                 "coalesce((SELECT number FROM run_rows WHERE id = ?), 0) ORDER BY number");
  for (rows.With(first); rows.Step();) {
    places.push_back({std::string(rows.Text(0)), rows.Number(1),
                      static_cast<RunState>(rows.Number(2)) != RunState::kRunning});
  }
  CORDON_TRY(database_.Check());
  return places;
}

}  // namespace cordon::audit
