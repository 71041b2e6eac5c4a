#include "runtime-enforcer/testing/conformance/table.h"

#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::testing::conformance {

bool CheckRow(const std::string& name, const std::vector<std::optional<std::string>>& cells,
              const ManualTable& where) {
  const std::string path = SourcePath(where.page);
  std::string page = Read(path);
  const size_t table = page.find("\n" + where.start);
  REQUIRE(table != std::string::npos);
  const size_t end = std::min(page.find("\n\n", table), page.size() - 1);
  const size_t start = std::min(page.find("\n| " + name + " |", table), end);
  const std::string written =
      page.substr(start, start == end ? 0 : page.find('\n', start + 1) - start);

  llvm::SmallVector<llvm::StringRef> old;
  llvm::StringRef(written).split(old, '|');
  old.resize(cells.size() + 2, "not run");
  std::string row = "\n| " + name + " |";
  bool unchecked = false;
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::string before = old[i + 2].trim().str();
    unchecked |= !cells[i] && before != "not run";
    row += " " + cells[i].value_or(before) + " |";
  }
  if (std::getenv("CORDON_UPDATE_GOLDEN") != nullptr) {
    Must(ReplaceFile(path, page.replace(start, written.size(), row), 0644));
  } else {
    INFO(path << " differs from the results; CORDON_UPDATE_GOLDEN=1 rewrites the row");
    CHECK(row == written);
  }
  return unchecked;
}

}  // namespace cordon::testing::conformance
