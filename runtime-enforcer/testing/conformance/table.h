// The table of results in docs/reference/levels.md.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cordon::testing::conformance {

// A cell without a value was not tried. Returns whether the table has a result for such a cell.
bool CheckRow(const std::string& name, const std::vector<std::optional<std::string>>& cells);

}  // namespace cordon::testing::conformance
