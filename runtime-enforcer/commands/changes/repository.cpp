#include "runtime-enforcer/commands/changes/repository.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>

#include "audit/store/layout.h"
#include "runtime-enforcer/commands/changes/git_folder.h"
#include "runtime-enforcer/commands/changes/index_update.h"
#include "runtime-enforcer/commands/changes/patch.h"
#include "runtime-enforcer/services/overlay/own_files.h"
#include "runtime-enforcer/services/overlay/scan.h"
#include "support/files.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

constexpr size_t kMaxComparedBlobBytes = size_t{512} << 20;
constexpr const char* kStashLog = "logs/refs/stash";

std::string IdIn(llvm::StringRef entry) { return entry.split(' ').second.split(' ').first.str(); }

bool IsEmptyBlob(const std::string& id) {
  return id == "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391" ||
         id == "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813";
}

std::string ReadIfThere(const std::string& file) {
  return ToOptional(ReadContent(file, kMaxTextBytes)).value_or("");
}

void RouteInsides(const RefSides& sides, const std::vector<Reviewed*>& insides) {
  const std::string& git_folder = sides.git_folder;
  for (Reviewed* const item : insides) {
    const std::string name = item->path().substr(git_folder.size() + 1);
    switch (PartOf(name)) {
      case GitPart::kData:
        item->route = Route::kGit;
        break;
      case GitPart::kOperation:
        item->unit = git_folder;
        break;
      case GitPart::kWorktree:
        item->unit = ChildOf(git_folder, name.substr(0, name.find('/', name.find('/') + 1)));
        break;
      case GitPart::kCache:
        item->ignored = ChildOf(git_folder, name.substr(0, name.find('/')));
        break;
      case GitPart::kOther:
        // git writes its config again, unchanged, when it deletes a branch.
        if (name == "config" && sides.pinned != nullptr &&
            item->change->after.digest == sides.pinned->config_digest)
          item->route = Route::kGit;
        break;
    }
  }
}

}  // namespace

llvm::Expected<std::vector<std::unique_ptr<Repository>>> Repository::Find(
    const ChangeSet& set, const Selection& selection, std::vector<Reviewed>& items) {
  std::map<std::pair<std::string, size_t>, std::vector<Reviewed*>> by_folder;
  for (Reviewed& item : items) {
    const std::string folder = GitFolderAbove(item.path());
    if (!folder.empty()) by_folder[{folder, item.change->overlay}].push_back(&item);
  }
  std::vector<std::unique_ptr<Repository>> repositories;
  for (const auto& [place, insides] : by_folder) {
    const auto& [folder, overlay] = place;
    std::optional<RefSides> sides;
    if (HasGit() && IsWithin(folder, set.overlays[overlay].source)) {
      CORDON_ASSIGN(sides, RefSides::Read(set, overlay, folder));
    }
    if (!sides) {
      for (Reviewed* const item : insides) item->unit = folder;
      continue;
    }
    RouteInsides(*sides, insides);
    Repository& repository =
        *repositories.emplace_back(std::make_unique<Repository>(set, overlay, std::move(*sides)));
    repository.selected_ = selection.Includes(folder);
    // The run's files can still be applied.
    if (llvm::Error error = repository.Load()) {
      repository.refusal_ = "its commits cannot be taken: " + llvm::toString(std::move(error));
      if (repository.refusal_.find("bad object") != std::string::npos)
        repository.refusal_ += "; if you pruned commits that the run built on, fetch them again";
    }
  }
  return repositories;
}

bool Repository::RunChanged(const std::string& name) const {
  return !ShowsHost(set_, overlay_, ChildOf(git_folder(), name));
}

// Returns the number of digits in an object's id.
llvm::Expected<size_t> Repository::ReadConfig() {
  CORDON_ASSIGN(const Captured config,
                Git::For("/dev/null")
                    .Try({"config", "--file", ChildOf(git_folder(), "config"), "-z", "--get-regexp",
                          "^(core.worktree|extensions.objectformat)$"}));
  size_t id_size = 40;
  work_tree_ = ParentOf(git_folder());
  for (const llvm::StringRef setting : Records(config.out, '\0')) {
    const auto [key, value] = setting.split('\n');
    if (key != "core.worktree") {
      id_size = value == "sha256" ? 64 : 40;
      continue;
    }
    const std::string path =
        StartsWith(value, "/") ? value.str() : ChildOf(git_folder(), value.str());
    work_tree_ = ToOptional(RealPath(path)).value_or(path);
  }
  return id_size;
}

llvm::Error Repository::Load() {
  CORDON_ASSIGN(const size_t id_size, ReadConfig());
  CORDON_ASSIGN(objects_, Quarantine::Make(set_, git_folder(), id_size));
  CORDON_TRY(objects_->Admit(set_));
  if (RunChanged(kStashLog))
    stash_log_ = ReadIfThere(set_.CopyOf(overlay_, ChildOf(git_folder(), kStashLog)));
  std::vector<std::string> ids = StashIds(stash_log_.value_or(""));
  if (!sides_.run_head.commit.empty()) ids.push_back(sides_.run_head.commit);
  CORDON_TRY(Planner().CheckComplete(ids));
  CORDON_TRY(CompareHeads());
  return CompareIndexes();
}

llvm::Error Repository::CompareHeads() {
  const Head& host = sides_.host_head;
  const Head& run = sides_.run_head;
  moves_head_ = run != sides_.start() && run != host;
  std::string base = moves_head_ ? host.commit : sides_.start().commit;
  if (moves_head_ && sides_.HostMovedHead()) {
    CORDON_ASSIGN(const bool ahead, objects_->IsAncestor(host.commit, run.commit));
    if (!ahead || run.branch != host.branch) {
      obstacle_ = "the host has moved on";
      CORDON_ASSIGN(const Captured fork,
                    objects_->git().Try({"merge-base", host.commit, run.commit}));
      base = sides_.pinned ? sides_.start().commit : llvm::StringRef(fork.out).trim().str();
    }
  }
  if (moves_head_ && obstacle_.empty() && !run.branch.empty()) {
    CORDON_ASSIGN(obstacle_, Planner().Obstacle(run.branch));
    if (!run.branch.starts_with("refs/heads/")) obstacle_ = "the run's HEAD is on no branch";
  }
  if (!moves_head_ && !RunChanged("index") && run.commit == host.commit)
    return llvm::Error::success();
  CORDON_ASSIGN(base_tree_, objects_->Tree(base));
  CORDON_ASSIGN(run_tree_, run.commit == base ? base_tree_ : objects_->Tree(run.commit));
  if (moves_head_) committed_ = Differences(base_tree_, run_tree_);
  for (const std::string& path : committed_) tracked_.insert(OnHost(path));
  diverged_ = committed_;
  if (base != host.commit && sides_.pinned != nullptr) {
    CORDON_ASSIGN(const GitEntries host_tree, objects_->Tree(host.commit));
    diverged_.merge(Differences(host_tree, run_tree_));
  }
  return llvm::Error::success();
}

llvm::Error Repository::CompareIndexes() {
  // Without a pin, nothing tells which commit the run's index was made for.
  if (!RunChanged("index") || (!sides_.pinned && !moves_head_ && sides_.HostMovedHead()))
    return llvm::Error::success();
  const std::string file = ChildOf(git_folder(), "index");
  CORDON_ASSIGN(const GitEntries host, objects_->Index(file));
  GitEntries base = sides_.HostWrote("index") || sides_.HostMovedHead() ? base_tree_ : host;
  if (sides_.pinned != nullptr) {
    CORDON_ASSIGN(base, objects_->Index(set_.PinnedIndex(git_folder())));
  }
  // Last, because the listing below is of this index too.
  CORDON_ASSIGN(const GitEntries run, objects_->Index(set_.CopyOf(overlay_, file)));
  index_ = MergeIndexes(base, host, run, committed_);
  for (const std::string& path : committed_) {
    const std::string staged = ValueOf(host, path);
    const auto has_it = [&](const GitEntries* other) { return ValueOf(*other, path) == staged; };
    if (obstacle_.empty() &&
        std::ranges::none_of(std::array<const GitEntries*, 4>{&base, &base_tree_, &run, &run_tree_},
                             has_it))
      obstacle_ = "the host has staged a change to " + Quoted(path);
  }
  for (const auto& [path, entry] : index_) tracked_.insert(OnHost(path));
  if (!audit::Exists(ChildOf(git_folder(), "info/sparse-checkout"))) return llvm::Error::success();
  CORDON_ASSIGN(const std::string listing, objects_->git().Run({"ls-files", "-t", "-z"}));
  for (llvm::StringRef record : Records(listing, '\0')) {
    if (record.consume_front("S ")) sparse_.insert(record.str());
  }
  return llvm::Error::success();
}

std::string Repository::FindObstacle(const Guards& guards, std::vector<Reviewed>& items) const {
  for (const std::string& path : committed_) {
    const Reviewed* const item = FindItem(items, OnHost(path));
    if (item != nullptr && item->IsWaiting() && !item->IsChosen())
      return Quoted(path) +
             (item->conflict.empty() ? " is not applied" : " has changed on the host");
    const std::string cover = guards.Covering(OnHost(path), FileState::Type::kFile);
    if (!cover.empty()) return Quoted(path) + " is " + cover;
    // The run saw the host's files change under it, and may have committed another branch's.
    if (item == nullptr && sides_.HostWrote("HEAD"))
      return "the host switched branches, and the run committed the host's " + Quoted(path);
  }
  const auto stops = [&](const Reviewed& item) {
    return item.unit == git_folder() && !item.refusal.empty();
  };
  if (std::ranges::any_of(items, stops)) return "the run left a rebase or merge unfinished";
  for (const char* const name : {"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"}) {
    if (audit::Exists(ChildOf(git_folder(), name)) && !RunChanged(name))
      return "the host has a merge under way";
  }
  return ValueOf(HeldBranches(items), sides_.run_head.branch);
}

llvm::Expected<bool> Repository::ChooseRoute(const Guards& guards, std::vector<Reviewed>& items) {
  if (refusal_.empty() && !selected_) return false;
  if (refusal_.empty() && moves_head_ && obstacle_.empty()) obstacle_ = FindObstacle(guards, items);
  const bool follows = moves_head_ ? obstacle_.empty() : sides_.run_head == sides_.host_head;
  if (refusal_.empty() && follows) return false;
  for (Reviewed& item : items) {
    // Without the commits, these would name objects or a HEAD that the host does not have.
    const bool needs_head = item.unit == git_folder();
    const bool needs_objects = !refusal_.empty() && IsWithin(item.unit, git_folder());
    if (needs_head || needs_objects) item.conflict = "it belongs with a HEAD that is not applied";
  }
  if (refusal_.empty()) CORDON_TRY(LeaveOnBranch(items));
  return true;
}

llvm::Error Repository::LeaveOnBranch(std::vector<Reviewed>& items) const {
  std::vector<Reviewed*> files;
  std::vector<std::string> blobs;
  std::vector<std::string> parents;
  for (const std::string& path : diverged_) {
    Reviewed* const item = FindItem(items, OnHost(path));
    if (item == nullptr || !item->IsWaiting()) continue;
    const std::string entry = ValueOf(run_tree_, path);
    if (entry.substr(0, entry.find(' ')) != GitMode(item->change->after)) continue;
    if (entry.empty() && !item->change->after.exists()) item->route = Route::kBranch;
    files.push_back(item);
    blobs.push_back(entry.empty() ? "none" : IdIn(entry));
    parents.push_back(base_tree_.contains(path) ? IdIn(base_tree_.at(path)) : "none");
  }
  CORDON_TRY(
      objects_->ForEachBlob(blobs, kMaxComparedBlobBytes, [&](size_t i, std::string_view blob) {
        Reviewed& item = *files[i];
        if (Sha256Hex(blob) != item.change->after.digest) return;
        item.route = Route::kBranch;
        item.wanted = item.change->after;
        item.merged.reset();
      }));
  CORDON_TRY(objects_->ForEachBlob(parents, kMaxTextBytes, [&](size_t i, std::string_view blob) {
    if (files[i]->route == Route::kBranch) files[i]->parent = blob;
  }));
  // A folder that was made or removed only for such files stays on the branch too.
  for (Reviewed& folder : llvm::reverse(items)) {
    if (!folder.IsWaiting() || folder.now.is_folder() == folder.wanted.is_folder()) continue;
    size_t on_branch = 0;
    size_t others = 0;
    const std::string prefix = folder.path() + "/";
    for (auto each = FirstFrom(items, prefix);
         each != items.end() && each->path().starts_with(prefix); ++each)
      ++(each->route == Route::kBranch ? on_branch : others);
    if (on_branch > 0 && (others == 0 || !folder.wanted.exists())) folder.route = Route::kBranch;
  }
  return llvm::Error::success();
}

// A branch that is checked out moves only together with that working tree's index.
Refs Repository::HeldBranches(std::vector<Reviewed>& items) const {
  Refs held;
  if (!obstacle_.empty() || !moves_head_)
    held[sides_.host_head.branch] = moves_head_ ? obstacle_ : "the host has checked it out";
  const std::string worktrees = ChildOf(git_folder(), "worktrees");
  for (const FolderEntry& entry :
       ToOptional(ListOwn(worktrees)).value_or(std::vector<FolderEntry>())) {
    const std::string folder = ChildOf(worktrees, entry.name);
    const std::optional<Head> head = Head::Parse(ReadRef(folder + "/HEAD"));
    const Reviewed* const index = FindItem(items, folder + "/index");
    if (head &&
        (index == nullptr || !index->wanted.exists() || !(index->done || index->IsChosen())))
      held[head->branch] = "another working tree has it checked out";
  }
  held.erase("");
  return held;
}

llvm::Error Repository::PlanHead() {
  const Head& run = sides_.run_head;
  if (!moves_head_) return llvm::Error::success();
  if (obstacle_.empty()) {
    if (run.Value() != sides_.host_head.Value())
      updates_.push_back({"HEAD", sides_.host_head.Value(), run.Value()});
    return llvm::Error::success();
  }
  const auto names_it = [&](const RefUpdate& update) {
    if (!update.refusal.empty() || update.to != run.commit) return false;
    if (run.branch.empty()) return update.name.starts_with("refs/heads/");
    return update.name == run.branch || update.instead_of == run.branch;
  };
  if (const auto found = std::ranges::find_if(updates_, names_it); found != updates_.end()) {
    if (found->why.empty()) found->why = obstacle_;
    return llvm::Error::success();
  }
  if (run.commit.empty() || ValueOf(sides_.host, run.branch) == run.commit)
    return llvm::Error::success();
  // The files that stay behind need some branch that has them.
  const std::string name = run.branch.starts_with("refs/heads/") ? run.branch : "HEAD";
  CORDON_ASSIGN(std::optional<RefUpdate> aside, Planner().Aside(name, run.commit, obstacle_));
  if (aside && std::ranges::count(updates_, aside->name, &RefUpdate::name) == 0)
    updates_.push_back(std::move(*aside));
  return llvm::Error::success();
}

void Repository::PlanIndex(const Guards& guards, std::vector<Reviewed>& items) {
  std::erase_if(index_, [&](const auto& change) {
    const auto& [path, entry] = change;
    if (!obstacle_.empty()) return true;
    if (committed_.contains(path) && entry == ValueOf(run_tree_, path)) return false;
    const Reviewed* const item = FindItem(items, OnHost(path));
    const bool left_out = item != nullptr && item->IsWaiting() && !item->IsChosen();
    // `git add --intent-to-add` looks like this. Staging it would commit an empty file.
    const bool only_meant = item != nullptr && item->wanted.size > 0 && IsEmptyBlob(IdIn(entry)) &&
                            !run_tree_.contains(path);
    const bool covered = !guards.Covering(OnHost(path), FileState::Type::kFile).empty();
    if ((left_out && selected_) || only_meant || covered) return true;
    staged_.push_back(OnHost(path));
    return false;
  });
}

llvm::Error Repository::Plan(const Guards& guards, std::vector<Reviewed>& items) {
  if (!refusal_.empty()) return llvm::Error::success();
  const RefPlanner planner = Planner();
  CORDON_ASSIGN(updates_, planner.Plan(HeldBranches(items)));
  CORDON_TRY(PlanHead());
  for (RefUpdate& update : updates_) CORDON_TRY(planner.Describe(update));
  if (stash_log_) {
    // An entry that the run popped is now in files, so it goes only if they all arrive.
    const bool may_drop = std::ranges::none_of(items, [](const Reviewed& item) {
      return item.route == Route::kBranch || (item.IsWaiting() && !item.IsChosen());
    });
    if (std::optional<RefUpdate> stash = PlanStash(
            sides_, ReadIfThere(ChildOf(git_folder(), kStashLog)), *stash_log_, may_drop)) {
      updates_.push_back(std::move(*stash));
    }
  }
  PlanIndex(guards, items);
  return llvm::Error::success();
}

llvm::Error Repository::Bring(UndoLog& undo) const {
  if (!selected_ || !refusal_.empty()) return llvm::Error::success();
  CORDON_TRY(objects_->Release(Git::For(git_folder())));
  if (ReadHead(git_folder()) != sides_.host_head)
    return MakeError("the HEAD of " + Quoted(git_folder()) + " moved just now");
  // The index is first, because an old index under a new HEAD would revert the commits.
  CORDON_TRY(UpdateIndex(*objects_, git_folder(), index_, sparse_, undo));
  return UpdateRefs(git_folder(), updates_, "cordon changes apply " + LeafOf(set_.folder), undo);
}

llvm::Expected<std::string> Repository::CommitPatches() const {
  std::string ids;
  for (const RefUpdate& update : updates_) {
    if (IsObjectId(update.to) && !update.name.starts_with("refs/remotes/")) ids += update.to + "\n";
    for (const std::string& id : StashIds(update.log.value_or(""))) ids += id + "\n";
  }
  if (ids.empty()) return "";
  ids.pop_back();
  return objects_->git().Run(
      {"log", "--reverse", "--patch", "--cc", "--no-ext-diff", "--no-textconv", "--stdin"},
      Planner().NewHistory(ids));
}

}  // namespace cordon::overlay
