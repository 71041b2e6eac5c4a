// The commands `cordon changes list`, `diff`, `apply` and `discard`.
#pragma once

#include <string>
#include <vector>

#include "support/error.h"

namespace cordon::overlay {

struct ChangesRequest {
  enum class Verb { kList, kDiff, kApply, kDiscard };

  Verb verb = Verb::kList;
  std::string run;  // Empty to list the runs that have changes.
  std::vector<std::string> paths;
  std::vector<std::string> except;
  std::string format = "text";
  bool all = false;
  bool commits = false;
  bool skip_refused = false;
  bool allow_outside_links = false;
};

enum class ChangesOutcome { kDone, kRefused };

// Writes to the standard streams.
llvm::Expected<ChangesOutcome> HandleChanges(const ChangesRequest& request);

}  // namespace cordon::overlay
