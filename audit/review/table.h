// Prints rows in aligned columns. It sets the widths from the first rows and then streams, so its
// memory does not grow with the answer.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace cordon::audit {

class Table {
 public:
  Table(std::FILE* out, std::vector<std::string> headings);

  // Cells may hold any bytes. An empty one shows as "-".
  void Add(std::vector<std::string> cells);

  // Prints the buffered rows. A table without rows prints nothing.
  void Flush();

 private:
  std::FILE* out_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> held_;
  size_t rows_ = 0;
};

}  // namespace cordon::audit
