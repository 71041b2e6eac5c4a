// A ClickHouse database, over its HTTP interface, and the two tables that Cordon keeps there. It
// uses only SQL that version 18.16 has.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "support/error.h"

namespace cordon::audit {

// Whether the table of events has a column for this one of kShapeFields. A query finds the others
// in the event's line.
inline bool HasShapeColumn(std::string_view field) {
  return field != "git" && field != "repository" && field != "tool";
}

class ClickHouse {
 public:
  using Row = std::vector<std::string>;

  // http[s]://[USER@]HOST[:PORT][/DATABASE]. The password is in CORDON_CLICKHOUSE_PASSWORD.
  static llvm::Expected<ClickHouse> FromUrl(const std::string& url);

  // The tables' names, qualified by the database. They include the format's version.
  std::string EventsTable() const { return database_ + ".events_v1"; }
  std::string RunsTable() const { return database_ + ".runs_v1"; }

  // Makes only what is missing, so that a user with only insert rights can ship.
  llvm::Error CreateTables() const;

  // Each row has `columns` values.
  llvm::Error Select(const std::string& sql, size_t columns,
                     llvm::function_ref<llvm::Error(const Row&)> visit) const;
  llvm::Expected<std::vector<Row>> SelectAll(const std::string& sql, size_t columns) const;

  // `rows` is in the RowBinary format.
  llvm::Error Insert(const std::string& table, std::string_view rows) const;

 private:
  llvm::Error Send(const std::string& parameters, std::string_view body,
                   llvm::function_ref<llvm::Error(std::string_view)> receive = nullptr) const;

  std::string server_;
  std::string database_;
  std::vector<std::string> headers_;
};

// SQL for a string that holds any bytes, and for a list of them in parentheses.
std::string ClickHouseText(std::string_view bytes);
std::string ClickHouseList(const std::vector<std::string>& values);

// 0 for what is not a number.
int64_t ClickHouseNumber(const std::string& value);

}  // namespace cordon::audit
