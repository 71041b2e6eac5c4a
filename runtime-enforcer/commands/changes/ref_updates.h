// What a run's references do to the host's. One that the host has left alone is moved, made or
// deleted as the run did. Where the host has moved on, the run's value gets a name of its own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/commands/changes/apply.h"
#include "runtime-enforcer/commands/changes/quarantine.h"
#include "runtime-enforcer/commands/changes/ref_sides.h"

namespace cordon::overlay {

inline constexpr const char* kStashRef = "refs/stash";

struct RefUpdate {
  std::string name;        // A full name, or HEAD.
  std::string from;        // Empty for a new one.
  std::string to;          // Empty to delete it.
  std::string instead_of;  // The reference that the run moved, if this is another.
  std::string why;         // Why that one stays.
  std::string refusal;
  std::optional<std::string> log;    // The stash is a stack, which is kept in its log.
  std::vector<std::string> commits;  // The new ones as "ID SUBJECT", newest first.
  bool drops_commits = false;
};

class RefPlanner {
 public:
  // `run` goes into the names of new references.
  RefPlanner(const RefSides& sides, const Quarantine& objects, std::string run)
      : sides_(sides), objects_(objects), run_(std::move(run)) {}

  // Fails if one of the run's references needs an object that nobody has.
  llvm::Error CheckComplete(const std::vector<std::string>& more_ids) const;

  // Why the host's reference `name` cannot get the run's value, or "".
  llvm::Expected<std::string> Obstacle(const std::string& name) const;

  // All but HEAD and the stash. `held` has the references that must stay, each with the reason.
  llvm::Expected<std::vector<RefUpdate>> Plan(const Refs& held) const;

  // Gives `value` a name like `name`. Empty if that was done before, or the host has merged it.
  llvm::Expected<std::optional<RefUpdate>> Aside(const std::string& name, const std::string& value,
                                                 const std::string& why) const;

  // Fills in `commits` and `drops_commits`.
  llvm::Error Describe(RefUpdate& update) const;

  // For rev-list's standard input: `id`, without what the host's references have.
  std::string NewHistory(const std::string& id) const;

 private:
  llvm::Expected<bool> RunMoved(const std::string& name) const;

  const RefSides& sides_;
  const Quarantine& objects_;
  std::string run_;
};

// The stash with the run's entries. It loses those that the run dropped only if `may_drop`.
std::optional<RefUpdate> PlanStash(const RefSides& sides, const std::string& hosts_log,
                                   const std::string& runs_log, bool may_drop);

// The ids in the stash's log, oldest first.
std::vector<std::string> StashIds(const std::string& log);

// Makes the updates that are not refused. Fails if the host has moved one since they were planned.
llvm::Error UpdateRefs(const std::string& git_folder, const std::vector<RefUpdate>& updates,
                       const std::string& message, UndoLog& undo);

}  // namespace cordon::overlay
