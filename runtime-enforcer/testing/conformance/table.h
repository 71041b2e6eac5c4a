// The tables of results in the manual.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cordon::testing::conformance {

struct ManualTable {
  std::string page = "docs/reference/levels.md";
  std::string start = "| runs under | syscall |";  // Of its heading row.
};

// A cell without a value was not tried. Returns whether the table has a result for such a cell.
bool CheckRow(const std::string& name, const std::vector<std::optional<std::string>>& cells,
              const ManualTable& where = {});

}  // namespace cordon::testing::conformance
