// A review as text, JSON or a patch. The workload chose the names and the commits' subjects, so
// each is escaped.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/commands/changes/review.h"

namespace cordon::overlay {

using Output = llvm::function_ref<llvm::Error(std::string_view)>;

class Listing {
 public:
  enum class Detail { kFolded, kAll };  // kAll shows ignored files and git's own one by one.

  Listing(const Review& review, const Selection& selection, Detail detail);

  std::string Text() const;
  std::string Json() const;
  // What Review::Apply has done.
  std::string Applied() const;
  // A line for standard error for each refusal, up to a limit. Empty if there is none.
  std::string Refusals() const;
  // The commits and the ignored files as comments, and then the patch.
  llvm::Error WritePatch(const ChangeSet& set, Output output) const;

 private:
  enum class Which { kEvery, kUnrefused };

  std::string Shown(const std::string& path) const;
  bool IsHidden(const Reviewed& item) const;
  bool IsFolded(const Reviewed& item) const;
  std::string FileLine(const Reviewed& item) const;
  std::string FileLines(Which which) const;
  std::string IgnoredLine(const std::vector<const Reviewed*>& folded) const;
  std::string RepositoryLines(Which which) const;

  const Review& review_;
  const Selection& selection_;
  Detail detail_;
  std::string here_;
  std::set<std::string> new_repositories_;
};

}  // namespace cordon::overlay
