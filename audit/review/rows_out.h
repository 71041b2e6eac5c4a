// Prints an answer's rows as a table, as JSON Lines or as CSV. In each, any bytes stay text.
#pragma once

#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "audit/review/table.h"

namespace cordon::audit {

using Cell = std::variant<std::monostate, int64_t, double, std::string>;

inline Cell NumberCell(std::optional<int64_t> number) { return number ? Cell(*number) : Cell(); }
inline Cell TextCell(std::string text) { return text.empty() ? Cell() : Cell(std::move(text)); }

enum class Format { kText, kJson, kCsv };

class RowsOut {
 public:
  // A table's headings are the names in upper case.
  RowsOut(std::FILE* out, Format format, std::vector<std::string> names);

  void Add(const std::vector<Cell>& cells);

  // Prints the buffered rows. CSV gets its heading even without rows.
  void Flush();

 private:
  void PrintCsv(const std::vector<Cell>& cells);
  void PrintCsvHeading();

  std::FILE* out_;
  Format format_;
  std::vector<std::string> names_;
  Table table_;
  bool has_heading_ = false;
};

// Escaped as for a terminal, and so that no spreadsheet takes any of it for a formula.
std::string CsvField(std::string_view bytes);

}  // namespace cordon::audit
