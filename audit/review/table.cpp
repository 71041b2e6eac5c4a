#include "audit/review/table.h"

#include <algorithm>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Unicode.h>

#include "support/text.h"

namespace cordon::audit {
namespace {

constexpr size_t kRowsPerFlush = 1000;
constexpr size_t kMaxWidth = 48;  // A longer cell shifts only its own row.

size_t Width(const std::string& cell) {
  if (llvm::isASCII(cell)) return cell.size();
  const int width = llvm::sys::unicode::columnWidthUTF8(cell);
  return width < 0 ? cell.size() : width;
}

}  // namespace

Table::Table(std::FILE* out, std::vector<std::string> headings)
    : out_(out), widths_(headings.size()), held_{std::move(headings)} {}

void Table::Add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = cell.empty() ? "-" : Printable(cell);
  held_.push_back(std::move(cells));
  if (++rows_ % kRowsPerFlush == 0) Flush();
}

void Table::Flush() {
  if (rows_ == 0) return;
  for (const std::vector<std::string>& row : held_) {
    for (size_t i = 0; i < row.size(); ++i) {
      if (const size_t width = Width(row[i]); width <= kMaxWidth) {
        widths_[i] = std::max(widths_[i], width);
      }
    }
  }
  for (const std::vector<std::string>& row : held_) {
    std::string line;
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      line.append(row[i]).append(widths_[i] - std::min(widths_[i], Width(row[i])) + 2, ' ');
    }
    std::fprintf(out_, "%s%s\n", line.c_str(), row.back().c_str());
  }
  held_.clear();
  std::fflush(out_);
}

}  // namespace cordon::audit
