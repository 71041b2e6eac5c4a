// What the trial of one mechanism showed.
#pragma once

#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

struct Finding {
  enum class Status { kOk, kPartial, kMissing, kUntried };

  std::string name;
  Status status = Status::kOk;
  std::string detail;
  std::string fix;
};

using Findings = std::vector<Finding>;

// Cordon's messages end in "; FIX" when a fix is known. `fix` is used if `message` has none.
Finding Missing(std::string name, const std::string& message, std::string fix);

// Missing if `trial` failed, and otherwise fine, with `detail`.
Finding Judge(std::string name, llvm::Error trial, std::string detail, std::string fix);

}  // namespace cordon::enforcer
