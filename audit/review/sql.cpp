#include "audit/review/sql.h"

#include <memory>

#include <llvm/ADT/StringExtras.h>
#include <sqlite3.h>

#include "audit/index/functions.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

using Prepared = std::unique_ptr<sqlite3_stmt, decltype(&::sqlite3_finalize)>;

// The views are the interface. They are temporary, so a changed file cannot redefine them.
std::string Views() {
  std::string shape;
  for (const std::string_view field : kShapeFields) {
    const std::string value = "nullif(s." + std::string(field) + ", '')";
    shape += (field == "status" ? "CAST(" + value + " AS INT)" : value) + " AS " +
             std::string(field) + ", ";
  }
  std::string state = "CASE state";
  for (size_t i = 0; i < kRunStateNames.size(); ++i) {
    state += " WHEN " + std::to_string(i) + " THEN '" + std::string(kRunStateNames[i]) + "'";
  }
  return "CREATE TEMP VIEW events AS SELECT r.id AS run, e.id & 0xffffffff AS seq, "
         "rfc3339(e.time) AS time, " +
         shape +
         "nullif(t.text, '') AS target, host_of(s.kind, t.text) AS host, "
         "(SELECT text FROM strings WHERE id = e.path AND id > 0) AS path, pid, count, bytes_out, "
         "bytes_in, call, event_line(r.date, r.id, e.start, e.checksum) AS json "
         "FROM run_rows r CROSS JOIN event_rows e "
         "ON e.id BETWEEN r.number << 32 AND (r.number << 32) + r.lines "
         "CROSS JOIN shapes s ON s.id = e.shape LEFT JOIN strings t ON t.id = e.target;"
         "CREATE TEMP VIEW runs AS SELECT id AS run, " +
         state +
         " END AS state, nullif(iif(began = '', started, began), '') AS started, "
         "nullif(finished, '') AS finished, nullif(policy, '') AS policy, "
         "nullif(machine, '') AS machine, nullif(user, '') AS user, "
         "(SELECT text FROM strings s WHERE s.id = observed) AS observed, "
         "journal_line(date, id, 0) AS start_json, "
         "iif(end_offset > 0, journal_line(date, id, end_offset), NULL) AS end_json FROM run_rows;"
         "CREATE TEMP VIEW labels AS SELECT r.id AS run, key, value "
         "FROM run_labels l JOIN run_rows r ON r.number = l.run";
}

int AllowOnlyReading(void* /*unused*/, int action, const char* /*unused*/, const char* name,
                     const char* /*unused*/, const char* /*unused*/) {
  if (action == SQLITE_FUNCTION) {
    const llvm::StringRef function = name;
    return function == "load_extension" || StartsWith(function, "fts") ? SQLITE_DENY : SQLITE_OK;
  }
  // The first use of a table-valued function, such as json_each, looks like an update of the
  // schema. Real updates are refused as statements that are not read-only.
  return action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE ||
                 action == SQLITE_UPDATE
             ? SQLITE_OK
             : SQLITE_DENY;
}

llvm::Error OnlySelect() {
  return MakeError("only one SELECT statement is allowed; the views are events, runs and labels");
}

// A mistake in the statement is the user's, and does not mean that the index is damaged.
llvm::Error Failure(Database& database, int code) {
  if (code == SQLITE_AUTH) return OnlySelect();
  const std::string message = ::sqlite3_errmsg(database.handle());
  if (code == SQLITE_CORRUPT) database.Note(code);
  if (message.starts_with("cannot modify")) return OnlySelect();
  return MakeError("the SQL failed: " + Printable(message));
}

llvm::Expected<Prepared> Prepare(Database& database, const char*& sql) {
  sqlite3_stmt* statement = nullptr;
  const int code = ::sqlite3_prepare_v2(database.handle(), sql, -1, &statement, &sql);
  if (code != SQLITE_OK) return Failure(database, code);
  return Prepared(statement, ::sqlite3_finalize);
}

Cell ColumnCell(sqlite3_stmt* statement, int column) {
  const int type = ::sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER)
    return static_cast<int64_t>(::sqlite3_column_int64(statement, column));
  if (type == SQLITE_FLOAT) return ::sqlite3_column_double(statement, column);
  const auto* const bytes = static_cast<const char*>(::sqlite3_column_blob(statement, column));
  return bytes == nullptr ? "" : std::string(bytes, ::sqlite3_column_bytes(statement, column));
}

}  // namespace

llvm::Error PrintSqlAnswer(StoreSource& source, const std::string& sql, Format format,
                           std::FILE* out) {
  Database& database = source.index().database;
  database.Execute(Views() + "; PRAGMA query_only = 1");
  CORDON_TRY(database.Check());
  ::sqlite3_set_authorizer(database.handle(), AllowOnlyReading, nullptr);
  const char* rest = sql.c_str();
  CORDON_ASSIGN(const Prepared statement, Prepare(database, rest));
  CORDON_ASSIGN(const Prepared second, Prepare(database, rest));
  if (!statement || second || ::sqlite3_stmt_readonly(statement.get()) == 0) return OnlySelect();

  const int columns = ::sqlite3_column_count(statement.get());
  std::vector<std::string> names(columns);
  for (int i = 0; i < columns; ++i) names[i] = ::sqlite3_column_name(statement.get(), i);
  if (names.empty()) return OnlySelect();
  RowsOut rows(out, format, names);
  std::vector<Cell> cells(columns);
  Waiting waiting(database, "querying");
  int code = SQLITE_OK;
  while (std::ferror(out) == 0 && (code = ::sqlite3_step(statement.get())) == SQLITE_ROW) {
    waiting.End();
    for (int i = 0; i < columns; ++i) cells[i] = ColumnCell(statement.get(), i);
    source.index().answered = true;
    rows.Add(cells);
  }
  waiting.End();
  if (code != SQLITE_DONE && code != SQLITE_ROW) return Failure(database, code);
  rows.Flush();
  return llvm::Error::success();
}

}  // namespace cordon::audit
