#include "runtime-enforcer/commands/changes/review.h"

#include <algorithm>

#include "runtime-enforcer/commands/changes/git_files.h"
#include "runtime-enforcer/commands/changes/ignored.h"
#include "runtime-enforcer/commands/changes/merge.h"

namespace cordon::overlay {

llvm::Expected<Review> Review::Make(const ChangeSet& set, const Selection& selection,
                                    OutsideLinks links, Purpose purpose) {
  CORDON_ASSIGN(const Guards guards, Guards::Parse(set));
  Review review{Compare(set, selection)};
  std::vector<Reviewed>& items = review.items;
  CORDON_ASSIGN(review.repositories, Repository::Find(set, selection, items));
  CORDON_TRY(MergeEdits(set, items));
  ReviewGitFiles(set, guards, items);
  if (purpose == Purpose::kVerdicts ||
      std::ranges::any_of(review.repositories, &Repository::MovesHead))
    Judge(set, guards, links, items);
  std::set<std::string> tracked;
  for (const std::unique_ptr<Repository>& repository : review.repositories) {
    CORDON_ASSIGN(const bool rerouted, repository->ChooseRoute(guards, items));
    if (rerouted) Judge(set, guards, links, items);
    tracked.insert(repository->tracked().begin(), repository->tracked().end());
  }
  for (const std::unique_ptr<Repository>& repository : review.repositories)
    CORDON_TRY(repository->Plan(guards, items));
  MarkIgnored(tracked, items);
  return review;
}

llvm::Error Review::Apply(const ChangeSet& set) const {
  CORDON_TRY(RemoveStaging(set));
  return overlay::Apply(set, items, [&](UndoLog& undo) -> llvm::Error {
    for (const std::unique_ptr<Repository>& repository : repositories)
      CORDON_TRY(repository->Bring(undo));
    return llvm::Error::success();
  });
}

bool Review::IsComplete() const {
  const auto is_left = [](const Reviewed& item) {
    return !item.refusal.empty() || (item.IsWaiting() && !item.selected);
  };
  const auto has_some_left = [](const std::unique_ptr<Repository>& repository) {
    if (!repository->selected()) return repository->HasWork();
    return !repository->refusal().empty() ||
           std::ranges::any_of(repository->updates(),
                               [](const RefUpdate& update) { return !update.refusal.empty(); });
  };
  return std::ranges::none_of(items, is_left) && std::ranges::none_of(repositories, has_some_left);
}

}  // namespace cordon::overlay
