#include "audit/export/clickhouse_source.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon::audit {
namespace {

using Row = ClickHouse::Row;

std::string LabelValue(const std::string& key) {
  return "label_values[indexOf(label_keys, " + ClickHouseText(key) + ")]";
}

RunState ParseState(const std::string& name) {
  const auto* const found = std::ranges::find(kRunStateNames, name);
  if (found == kRunStateNames.end()) return RunState::kUnreadable;
  return static_cast<RunState>(found - kRunStateNames.begin());
}

std::string FieldSql(const std::string& field) {
  if (field.starts_with(kLabelField)) return LabelValue(field.substr(kLabelField.size()));
  // A line has its `call` before its labels, of which one may have that name.
  if (field == "call") return R"(extract(visitParamExtractRaw(line, 'call'), '^[0-9]*'))";
  if (!HasShapeColumn(field)) {
    // Every version has this function. It finds a key at any depth, and these events are flat.
    return "if(kind IN ('http', 'tool', 'approval'), visitParamExtractString(line, " +
           ClickHouseText(field) + "), '')";
  }
  if (field == "pid") return "ifNull(toString(pid), '')";
  const size_t length = TimeFieldLength(field);
  return length == 0 ? field : "substring(time, 1, " + std::to_string(length) + ")";
}

}  // namespace

llvm::Expected<std::string> ClickHouseSource::SharedCondition(const RunFilter& filter) const {
  std::string condition = "1";
  if (!filter.run.empty()) {
    const std::string choice =
        filter.run == "last"
            ? " ORDER BY started DESC, run DESC LIMIT 1"
            : " WHERE position(run, " + ClickHouseText(filter.run) + ") = 1 LIMIT 2";
    CORDON_ASSIGN(const std::vector<Row> rows,
                  server_.SelectAll(
                      "SELECT run, started FROM " + server_.RunsTable() + " FINAL" + choice, 2));
    std::vector<std::string> ids;
    ids.reserve(rows.size());
    for (const Row& row : rows) ids.push_back(row[0]);
    CORDON_ASSIGN(const std::string id, OnlyRun(filter.run, ids));
    condition = "started = " + ClickHouseText(rows[0][1]) + " AND run = " + ClickHouseText(id);
  }
  if (!filter.until.empty()) condition += " AND started < " + ClickHouseText(filter.until);
  // A run whose first line was lost has no policy's name.
  if (!filter.policy.empty()) condition += " AND policy IN " + ClickHouseList({filter.policy, ""});
  for (const auto& [key, value] : filter.labels) {
    condition += " AND (policy = '' OR (has(label_keys, " + ClickHouseText(key) + ") AND " +
                 LabelValue(key) + " = " + ClickHouseText(value) + "))";
  }
  return condition;
}

llvm::Expected<std::string> ClickHouseSource::Runs(const RunFilter& filter) const {
  CORDON_ASSIGN(std::string condition, SharedCondition(filter));
  if (!filter.since.empty()) {
    condition += " AND (finished = '' OR finished >= " + ClickHouseText(filter.since) + ")";
  }
  return " FROM " + server_.RunsTable() + " FINAL WHERE " + condition;
}

llvm::Expected<std::string> ClickHouseSource::Events(const Query& query) const {
  CORDON_ASSIGN(std::string condition, SharedCondition(query.runs));
  if (!query.runs.since.empty()) condition += " AND time >= " + ClickHouseText(query.runs.since);
  if (!query.runs.until.empty()) condition += " AND time < " + ClickHouseText(query.runs.until);
  if (!query.kinds.empty()) condition += " AND kind IN " + ClickHouseList(query.kinds);
  if (!query.verdicts.empty()) condition += " AND verdict IN " + ClickHouseList(query.verdicts);
  if (!query.secret.empty()) condition += " AND secret = " + ClickHouseText(query.secret);
  for (const auto& [field, values] : query.operation)
    condition += " AND " + FieldSql(field) + " IN " + ClickHouseList(values);
  if (query.within) {
    condition += " AND (0";
    for (const auto& [run, first_line, numbers] : *query.within) {
      std::vector<std::string> texts;
      texts.reserve(numbers.size());
      for (const int64_t number : numbers) texts.push_back(std::to_string(number));
      condition += " OR (run = " + ClickHouseText(run) +
                   " AND seq >= " + std::to_string(first_line) + " AND " + FieldSql("call") +
                   " IN " + ClickHouseList(texts) + ")";
    }
    condition += ")";
  }
  if (query.target && query.target->is_literal()) {
    condition += " AND target = " + ClickHouseText(query.target->prefix());
  } else if (query.target) {
    condition += " AND target != '' AND match(hex(target), " +
                 ClickHouseText(query.target->HexRegex()) + ")";
  }
  return " FROM " + server_.EventsTable() + " FINAL WHERE " + condition;
}

llvm::Error ClickHouseSource::ForEachRun(const RunFilter& filter,
                                         llvm::function_ref<llvm::Error(const RunEntry&)> visit) {
  CORDON_ASSIGN(const std::string runs, Runs(filter));
  return server_.Select(
      "SELECT run, state, problem, started, finished, start_json, end_json, events" + runs +
          " ORDER BY started, run",
      8, [visit](const Row& row) {
        return visit({row[0], ParseState(row[1]), Printable(row[2]), row[3], row[4], row[5], row[6],
                      ClickHouseNumber(row[7])});
      });
}

llvm::Expected<std::vector<RunClass>> ClickHouseSource::Classify(const RunFilter& filter) {
  CORDON_ASSIGN(const std::string runs, Runs(filter));
  std::vector<RunClass> classes;
  CORDON_TRY(server_.Select(
      "SELECT state, observed, problem, if(problem = '', '', run) AS troubled, count()" + runs +
          " GROUP BY state, observed, problem, troubled",
      5, [&](const Row& row) {
        classes.push_back(
            {ParseState(row[0]), row[1], static_cast<uint64_t>(ClickHouseNumber(row[4]))});
        if (!row[2].empty()) AddProblem(row[3], Printable(row[2]));
        return llvm::Error::success();
      }));
  return classes;
}

llvm::Error ClickHouseSource::ForEachEvent(const Query& query, EventVisitor visit) {
  CORDON_ASSIGN(const std::string events, Events(query));
  return server_.Select("SELECT line" + events + " ORDER BY started, run, seq", 1,
                        [visit](const Row& row) { return visit(row[0]); });
}

llvm::Error ClickHouseSource::ForEachGroup(const Query& query,
                                           const std::vector<std::string>& fields,
                                           llvm::function_ref<void(const Group&)> visit) {
  CORDON_ASSIGN(const std::string events, Events(query));
  std::string columns = "sum(count) AS n";
  for (const char* const bytes : {"bytes_out", "bytes_in"}) {
    columns += llvm::join_items("", ", greatest(sumIf(", bytes, ", kind = 'connect'), sumIf(",
                                bytes, ", kind != 'connect'))");
  }
  std::vector<std::string> names;
  for (const std::string& field : fields) {
    names.push_back("k" + std::to_string(names.size()));
    columns += ", " + FieldSql(field) + " AS " + names.back();
  }
  return server_.Select("SELECT " + columns + events +
                            (names.empty() ? "" : " GROUP BY " + llvm::join(names, ", ")) +
                            GroupOrder(fields),
                        3 + fields.size(), [visit](const Row& row) {
                          visit({{row.begin() + 3, row.end()},
                                 ClickHouseNumber(row[0]),
                                 ClickHouseNumber(row[1]),
                                 ClickHouseNumber(row[2])});
                          return llvm::Error::success();
                        });
}

}  // namespace cordon::audit
