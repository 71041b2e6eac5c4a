#include "audit/review/rows_out.h"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "audit/journal/json_writer.h"
#include "support/text.h"

namespace cordon::audit {
namespace {

std::string CellText(const Cell& cell) {
  if (const auto* const text = std::get_if<std::string>(&cell)) return *text;
  if (const auto* const number = std::get_if<int64_t>(&cell)) return std::to_string(*number);
  if (const auto* const real = std::get_if<double>(&cell)) {
    std::array<char, 32> digits;
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), *real).ptr};
  }
  return "";
}

std::vector<std::string> Headings(std::vector<std::string> names) {
  for (std::string& name : names) name = Printable(llvm::StringRef(name).upper());
  return names;
}

std::string JsonRow(const std::vector<std::string>& names, const std::vector<Cell>& cells) {
  std::string line;
  JsonWriter json(line);
  json.BeginObject();
  for (const auto& [name, cell] : llvm::zip(names, cells)) {
    const auto* const real = std::get_if<double>(&cell);
    if (const auto* const text = std::get_if<std::string>(&cell)) {
      json.String(name, *text);
    } else if (cell == Cell() || (real != nullptr && !std::isfinite(*real))) {
      json.Raw(name, "null");
    } else {
      json.Raw(name, CellText(cell));
    }
  }
  json.EndObject();
  return line;
}

}  // namespace

std::string CsvField(std::string_view bytes) {
  const std::string text = Printable(bytes);
  std::string field;
  // Some spreadsheets also split at semicolons, and some skip spaces and quotes before a formula.
  bool at_start = true;
  for (const char c : text) {
    if (at_start && llvm::StringRef("=+-@").contains(c)) {
      field += "\\x" + llvm::toHex(llvm::StringRef(&c, 1), /*LowerCase=*/true);
    } else {
      field.append(c == '"' ? 2 : 1, c);
    }
    at_start = c == ';' || (at_start && (c == ' ' || c == '"'));
  }
  return text.find_first_of(",\";") == std::string::npos ? field : '"' + field + '"';
}

RowsOut::RowsOut(std::FILE* out, Format format, std::vector<std::string> names)
    : out_(out), format_(format), names_(std::move(names)), table_(out, Headings(names_)) {}

void RowsOut::Add(const std::vector<Cell>& cells) {
  if (format_ == Format::kText) {
    std::vector<std::string> texts(cells.size());
    llvm::transform(cells, texts.begin(), CellText);
    table_.Add(std::move(texts));
  } else if (format_ == Format::kJson) {
    std::fprintf(out_, "%s\n", JsonRow(names_, cells).c_str());
  } else {
    PrintCsvHeading();
    PrintCsv(cells);
  }
}

void RowsOut::PrintCsvHeading() {
  if (!std::exchange(has_heading_, true)) PrintCsv({names_.begin(), names_.end()});
}

void RowsOut::PrintCsv(const std::vector<Cell>& cells) {
  std::string line;
  llvm::ListSeparator comma(",");
  for (const Cell& cell : cells) {
    const auto* const text = std::get_if<std::string>(&cell);
    line += llvm::StringRef(comma);
    line += text != nullptr ? CsvField(*text) : CellText(cell);
  }
  std::fprintf(out_, "%s\n", line.c_str());
}

void RowsOut::Flush() {
  if (format_ == Format::kCsv) PrintCsvHeading();
  table_.Flush();
  std::fflush(out_);
}

}  // namespace cordon::audit
