// All that `cordon changes` knows about a run's changes: each file, and each repository's commits.
#pragma once

#include <memory>
#include <vector>

#include "runtime-enforcer/commands/changes/judge.h"
#include "runtime-enforcer/commands/changes/repository.h"

namespace cordon::overlay {

enum class Purpose {
  kVerdicts,  // To list or apply.
  kContent,   // For a patch. The refusals may be missing, which saves time.
};

struct Review {
  static llvm::Expected<Review> Make(const ChangeSet& set, const Selection& selection,
                                     OutsideLinks links, Purpose purpose);

  // Applies what is selected and not refused, all or none.
  llvm::Error Apply(const ChangeSet& set) const;

  // Whether Apply leaves nothing of the set.
  bool IsComplete() const;

  std::vector<Reviewed> items;
  std::vector<std::unique_ptr<Repository>> repositories;
};

}  // namespace cordon::overlay
