// The signed heads of a journal that is still being written, one note after another in one file.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::audit {

// The origin of a run's checkpoints, in the store whose ledger has `store_origin`.
inline std::string RunOrigin(const std::string& store_origin, const std::string& run) {
  return store_origin + "/" + run;
}

// Makes the file when the first note comes, so a short run does not pay for it.
class RunCheckpointWriter {
 public:
  explicit RunCheckpointWriter(std::string path) : path_(std::move(path)) {}

  llvm::Error Append(std::string_view note);

  uint64_t count() const { return count_; }

 private:
  std::string path_;
  UniqueFd file_;
  uint64_t bytes_ = 0;
  uint64_t count_ = 0;
};

}  // namespace cordon::audit
