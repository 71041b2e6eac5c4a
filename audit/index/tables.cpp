#include "audit/index/tables.h"

#include <algorithm>
#include <vector>

#include <llvm/ADT/StringExtras.h>

namespace cordon::audit {
namespace {

// Raise it when the same tables come to mean something else.
constexpr int kIndexVersion = 1;

std::vector<std::string> Definitions() {
  return {
      "CREATE TABLE position(ledger_bytes INT, ledger_tail TEXT, events INT)",
      "CREATE TABLE run_rows(number INTEGER PRIMARY KEY, id TEXT, date TEXT, began TEXT, "
      "finished TEXT, pruned INT DEFAULT 0, lines INT DEFAULT 0, bytes INT DEFAULT 0, "
      "damaged INT DEFAULT 0, version INT DEFAULT 0, end_offset INT DEFAULT 0, "
      "last_time INT DEFAULT 0, started TEXT DEFAULT '', policy TEXT DEFAULT '', "
      "machine TEXT DEFAULT '', user TEXT DEFAULT '', observed INT DEFAULT 0, "
      "state INT DEFAULT 1, problem TEXT DEFAULT '', settled INT DEFAULT 0)",
      "CREATE INDEX runs_by_id ON run_rows(id)",
      "CREATE INDEX runs_by_sight ON run_rows(state, observed)",
      "CREATE INDEX unsettled_runs ON run_rows(number) WHERE NOT settled",
      "CREATE INDEX runs_with_problems ON run_rows(number) WHERE problem != ''",
      "CREATE TABLE run_labels(run INT, key TEXT, value TEXT, PRIMARY KEY(run, key)) WITHOUT ROWID",
      "CREATE TABLE strings(id INTEGER PRIMARY KEY, text TEXT)",
      "CREATE UNIQUE INDEX strings_by_text ON strings(text)",
      "CREATE TABLE shapes(id INTEGER PRIMARY KEY, " + ShapeColumns() + ")",
      "CREATE UNIQUE INDEX shapes_by_fields ON shapes(" + ShapeColumns() + ")",
      // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): one statement, on two lines.
      "CREATE TABLE event_rows(id INTEGER PRIMARY KEY, target INT, shape INT, time INT, "
      "start INT, checksum INT, count INT, path INT, pid INT, bytes_out INT, bytes_in INT, "
      "call INT)",
      "CREATE TABLE targets(chunk INT, target INT, id INT, PRIMARY KEY(chunk, target, id)) "
      "WITHOUT ROWID",
      "CREATE TABLE spans(shape INT, id INT, last_id INT, count INT, bytes_out INT, bytes_in INT, "
      "PRIMARY KEY(shape, id)) WITHOUT ROWID",
  };
}

}  // namespace

std::string ShapeColumns() {
  return llvm::join(std::vector<std::string>(kShapeFields.begin(), kShapeFields.end()), ", ");
}

void CreateTables(Database& database) {
  database.Execute("BEGIN; " + llvm::join(Definitions(), "; ") +
                   "; INSERT INTO position VALUES(0, '', 0); INSERT INTO strings VALUES(0, '');"
                   "PRAGMA user_version = " +
                   std::to_string(kIndexVersion) + "; COMMIT");
}

bool HasOurTables(Database& database) {
  std::vector<std::string> found;
  Statement definitions(database, "SELECT sql FROM sqlite_schema ORDER BY rowid");
  while (definitions.Step()) found.emplace_back(definitions.Text(0));
  return found == Definitions() && database.Number("PRAGMA user_version") == kIndexVersion;
}

RunReader::RunReader(Database& database, const std::string& clauses)
    : runs_(database,
            "SELECT number, id, date, began, finished, pruned, lines, bytes, damaged, version, "
            "end_offset, last_time, started, policy, machine, user, "
            "(SELECT text FROM strings WHERE id = r.observed), state, problem, settled "
            "FROM run_rows r " +
                clauses),
      labels_(database, "SELECT key, value FROM run_labels WHERE run = ?") {}

std::optional<RunRow> RunReader::Next() {
  if (!runs_.Step()) return std::nullopt;
  int column = 0;
  const auto number = [&] { return runs_.Number(column++); };
  const auto text = [&] { return std::string(runs_.Text(column++)); };
  const auto state = [&] {
    return static_cast<RunState>(std::min<uint64_t>(number(), kRunStateNames.size() - 1));
  };
  // The elements of a braced list are evaluated in order.
  RunRow run{number(),
             {text(), text(), text(), text(), number() != 0},
             {number(), number(), number(), number(), number(), number(), text(), text(), text(),
              text(), text()},
             state(),
             text(),
             number() != 0};
  for (labels_.With(run.number); labels_.Step();) {
    run.journal.labels.emplace(labels_.Text(0), labels_.Text(1));
  }
  return run;
}

}  // namespace cordon::audit
