// What a run did in one of the host's git repositories, as commits, references and staged files.
//
// The host's HEAD follows the run's if the host has not moved on, and every file that the commits
// changed can be applied. Otherwise the commits go on a branch, and their files stay there. Either
// way, the host's HEAD, index and working tree agree afterwards as far as they did before.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/commands/changes/ref_updates.h"
#include "runtime-enforcer/services/overlay/guards.h"

namespace cordon::overlay {

class Repository {
 public:
  // The host's repositories whose own folders the run has changed. It routes the items that git
  // will take care of. Where git cannot, the folder's items are made one unit.
  static llvm::Expected<std::vector<std::unique_ptr<Repository>>> Find(
      const ChangeSet& set, const Selection& selection, std::vector<Reviewed>& items);

  Repository(const ChangeSet& set, size_t overlay, RefSides sides)
      : set_(set), overlay_(overlay), sides_(std::move(sides)) {}

  // After the items were judged: decides whether HEAD follows. Returns whether they must be judged
  // again.
  llvm::Expected<bool> ChooseRoute(const Guards& guards, std::vector<Reviewed>& items);

  // After the last judging: plans the references and the index.
  llvm::Error Plan(const Guards& guards, std::vector<Reviewed>& items);

  // Carries out the plan, unless the repository is refused or not selected.
  llvm::Error Bring(UndoLog& undo) const;

  // Each new commit with its own patch.
  llvm::Expected<std::string> CommitPatches() const;

  bool HasWork() const { return !refusal_.empty() || !updates_.empty() || !index_.empty(); }
  bool MovesHead() const { return moves_head_; }
  bool selected() const { return selected_; }
  const std::string& git_folder() const { return sides_.git_folder; }
  const std::string& refusal() const { return refusal_; }  // Of all that git would bring.
  const std::vector<RefUpdate>& updates() const { return updates_; }
  const std::vector<std::string>& staged() const { return staged_; }  // Beyond the commits.
  const std::set<std::string>& tracked() const { return tracked_; }   // By the run, and not before.

 private:
  llvm::Error Load();
  llvm::Expected<size_t> ReadConfig();
  llvm::Error CompareHeads();
  llvm::Error CompareIndexes();
  std::string FindObstacle(const Guards& guards, std::vector<Reviewed>& items) const;
  llvm::Error LeaveOnBranch(std::vector<Reviewed>& items) const;
  Refs HeldBranches(std::vector<Reviewed>& items) const;
  llvm::Error PlanHead();
  void PlanIndex(const Guards& guards, std::vector<Reviewed>& items);
  bool RunChanged(const std::string& name) const;
  std::string OnHost(const std::string& path) const { return ChildOf(work_tree_, path); }
  RefPlanner Planner() const { return {sides_, *objects_, LeafOf(set_.folder)}; }

  const ChangeSet& set_;
  size_t overlay_;
  RefSides sides_;
  bool selected_ = true;
  std::string work_tree_;
  std::optional<Quarantine> objects_;
  std::string refusal_;
  std::optional<std::string> stash_log_;  // The run's, if it has changed it.

  bool moves_head_ = false;  // The run moved HEAD, and the host's is not there yet.
  std::string obstacle_;     // Why the host's HEAD does not follow.
  GitEntries base_tree_;
  GitEntries run_tree_;
  std::set<std::string> committed_;  // Where those two differ.
  // Also where the host's commits have left the run's tree. A file that the run only put back as
  // its own HEAD has it must not undo those commits.
  std::set<std::string> diverged_;

  std::vector<RefUpdate> updates_;
  GitEntries index_;  // The entries to change.
  std::set<std::string> sparse_;
  std::vector<std::string> staged_;
  std::set<std::string> tracked_;
};

}  // namespace cordon::overlay
