#include "audit/export/clickhouse.h"

#include <cstdlib>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Regex.h>

#include "audit/export/http_client.h"
#include "audit/index/rows.h"
#include "audit/journal/line_reader.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr const char* kPasswordVariable = "CORDON_CLICKHOUSE_PASSWORD";
constexpr size_t kMaxRowBytes = 4 * kMaxLineBytes;

// ship.cpp writes the columns in this order.
constexpr const char* kRunColumns =
    "run String, started String, policy String, machine String, user String, "
    "label_keys Array(String), label_values Array(String), ";

std::string EventsDefinition() {
  std::string shape;
  for (const std::string_view field : kShapeFields) {
    if (HasShapeColumn(field)) shape += std::string(field) + " String, ";
  }
  return std::string("(") + kRunColumns + "seq Int64, time String, " + shape +
         "target String, host String, path String, pid Nullable(Int64), count Int64, "
         "bytes_out Int64, bytes_in Int64, line String) ENGINE = ReplacingMergeTree() "
         "PARTITION BY substring(started, 1, 7) ORDER BY (started, run, seq)";
}

std::string RunsDefinition() {
  return std::string("(") + kRunColumns +
         "finished String, state String, problem String, observed String, start_json String, "
         "end_json String, record String, events Int64, revision UInt64) "
         "ENGINE = ReplacingMergeTree(revision) ORDER BY run";
}

// Splits a line of the TabSeparated format.
ClickHouse::Row SplitRow(std::string_view line) {
  constexpr std::string_view kLetters = "bfrnt0";
  constexpr std::string_view kMeanings("\b\f\r\n\t\0", kLetters.size());
  ClickHouse::Row row(1);
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '\t') {
      row.emplace_back();
    } else if (line[i] == '\\' && i + 1 < line.size()) {
      const size_t letter = kLetters.find(line[++i]);
      row.back() += letter == std::string_view::npos ? line[i] : kMeanings[letter];
    } else {
      row.back() += line[i];
    }
  }
  return row;
}

}  // namespace

llvm::Expected<ClickHouse> ClickHouse::FromUrl(const std::string& url) {
  enum Group { kScheme = 1, kCredentials, kUser, kHost, kPort, kPath, kDatabase };
  const llvm::Regex form(
      "^(https?://)(([-A-Za-z0-9_.]+)@)?([-A-Za-z0-9_.]+|\\[[0-9A-Fa-f:.]+\\])(:[0-9]{1,5})?"
      "(/([A-Za-z_][A-Za-z0-9_]*)?)?$");
  llvm::SmallVector<llvm::StringRef> groups;
  if (!form.match(url, &groups)) {
    // The URL is not quoted, in case it holds a password.
    return MakeError(llvm::Twine("a ClickHouse URL is http[s]://[USER@]HOST[:PORT][/DATABASE], and "
                                 "the password goes in ") +
                     kPasswordVariable);
  }
  ClickHouse server;
  const char* const usual_port = groups[kScheme] == "https://" ? ":8443" : ":8123";
  server.server_ =
      (groups[kScheme] + groups[kHost] + (groups[kPort].empty() ? usual_port : groups[kPort]))
          .str();
  server.database_ = groups[kDatabase].empty() ? "cordon" : groups[kDatabase].str();
  server.headers_ = {
      "Content-Type: application/octet-stream",
      "X-ClickHouse-User: " + (groups[kUser].empty() ? "default" : groups[kUser]).str()};
  if (const char* const password = std::getenv(kPasswordVariable)) {
    server.headers_.push_back(std::string("X-ClickHouse-Key: ") + password);
  }
  return server;
}

llvm::Error ClickHouse::Send(const std::string& parameters, std::string_view body,
                             llvm::function_ref<llvm::Error(std::string_view)> receive) const {
  // Without wait_end_of_query, a failure halfway through would arrive as more rows of a successful
  // response.
  llvm::Error error = Post({server_ + "/?wait_end_of_query=1" + parameters, headers_,
                            std::string(body), std::chrono::hours(1)},
                           receive);
  if (!error) return error;
  return MakeError("ClickHouse at " + server_ + ": " + llvm::toString(std::move(error)));
}

llvm::Error ClickHouse::CreateTables() const {
  CORDON_ASSIGN(
      const std::vector<Row> present,
      SelectAll("SELECT concat(database, '.', name) FROM system.tables WHERE database = " +
                    ClickHouseText(database_),
                1));
  if (present.empty()) CORDON_TRY(Send("", "CREATE DATABASE IF NOT EXISTS " + database_));
  for (const auto& [table, definition] :
       {std::pair(EventsTable(), EventsDefinition()), std::pair(RunsTable(), RunsDefinition())}) {
    if (llvm::is_contained(present, Row{table})) continue;
    CORDON_TRY(Send("", llvm::join_items(" ", "CREATE TABLE IF NOT EXISTS", table, definition)));
  }
  return llvm::Error::success();
}

llvm::Error ClickHouse::Select(const std::string& sql, size_t columns,
                               llvm::function_ref<llvm::Error(const Row&)> visit) const {
  std::string line;
  const auto receive = [&](std::string_view piece) -> llvm::Error {
    for (size_t end = piece.find('\n'); end != std::string_view::npos; end = piece.find('\n')) {
      const Row row = SplitRow(line.append(piece.substr(0, end)));
      if (row.size() != columns) return MakeError("its answer is not the table that was asked for");
      CORDON_TRY(visit(row));
      line.clear();
      piece.remove_prefix(end + 1);
    }
    if (line.append(piece).size() > kMaxRowBytes) return MakeError("a row is too long");
    return llvm::Error::success();
  };
  CORDON_TRY(Send("", sql + " FORMAT TabSeparated", receive));
  if (line.empty()) return llvm::Error::success();
  return MakeError("ClickHouse at " + server_ + ": its answer ends within a row");
}

llvm::Expected<std::vector<ClickHouse::Row>> ClickHouse::SelectAll(const std::string& sql,
                                                                   size_t columns) const {
  std::vector<Row> rows;
  CORDON_TRY(Select(sql, columns, [&rows](const Row& row) {
    rows.push_back(row);
    return llvm::Error::success();
  }));
  return rows;
}

llvm::Error ClickHouse::Insert(const std::string& table, std::string_view rows) const {
  if (rows.empty()) return llvm::Error::success();
  return Send("&query=INSERT+INTO+" + table + "+FORMAT+RowBinary", rows);
}

std::string ClickHouseText(std::string_view bytes) {
  std::string text = "'";
  for (const char c : bytes) {
    const bool plain = llvm::isPrint(c) && c != '\'' && c != '\\';
    text += plain ? std::string(1, c) : "\\x" + llvm::toHex(llvm::StringRef(&c, 1));
  }
  return text + "'";
}

std::string ClickHouseList(const std::vector<std::string>& values) {
  return "(" + llvm::join(llvm::map_range(values, ClickHouseText), ", ") + ")";
}

int64_t ClickHouseNumber(const std::string& value) {
  int64_t number = 0;
  return llvm::to_integer(value, number, 10) ? number : 0;
}

}  // namespace cordon::audit
