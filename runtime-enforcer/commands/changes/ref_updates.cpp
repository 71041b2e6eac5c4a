#include "runtime-enforcer/commands/changes/ref_updates.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/services/overlay/own_files.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

bool IsSymbolic(const std::string& value) { return value.starts_with(kSymbolicPrefix); }

// git keeps references as files, so refs/heads/a and refs/heads/a/b cannot both exist.
bool Clashes(const Refs& refs, const std::string& name) {
  for (size_t end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
    if (refs.contains(name.substr(0, end))) return true;
  }
  const auto next = refs.lower_bound(name + "/");
  return next != refs.end() && next->first.starts_with(name + "/");
}

std::string StashIdOf(llvm::StringRef line) {
  return line.split(' ').second.split(' ').first.str();
}

// Sets one reference, if it or its new value is symbolic.
llvm::Error SetSingly(const Git& git, const std::string& name, const std::string& value,
                      const std::string& message) {
  if (value.empty()) return git.Run({"update-ref", "--no-deref", "-d", name}).takeError();
  if (!IsSymbolic(value))
    return git.Run({"update-ref", "--no-deref", "-m", message, name, value}).takeError();
  return git.Run({"symbolic-ref", "-m", message, name, value.substr(kSymbolicPrefix.size())})
      .takeError();
}

std::string Instruction(const std::string& name, const std::string& from, const std::string& to) {
  if (from.empty()) return "create " + name + " " + to + "\n";
  return (to.empty() ? "delete " + name : "update " + name + " " + to) + " " + from + "\n";
}

llvm::Error WriteStashLog(const std::string& file, const std::string& log) {
  if (log.empty()) return RemoveTree(file);
  CORDON_TRY(MakeDirectories(ParentOf(file), 0777));
  return ReplaceFile(file, log, 0644);
}

}  // namespace

std::string RefPlanner::NewHistory(const std::string& id) const {
  std::string revisions = id + "\n";
  for (const auto& [name, value] : sides_.host) {
    if (IsObjectId(value)) revisions += "^" + value + "\n";
  }
  if (IsObjectId(sides_.host_head.commit)) revisions += "^" + sides_.host_head.commit + "\n";
  return revisions;
}

llvm::Error RefPlanner::CheckComplete(const std::vector<std::string>& more_ids) const {
  std::string ids;
  for (const std::string& id : more_ids) ids += id + "\n";
  for (const auto& [name, value] : sides_.run) {
    if (IsObjectId(value) && value != ValueOf(sides_.host, name)) ids += value + "\n";
  }
  if (ids.empty()) return llvm::Error::success();
  ids.pop_back();
  return objects_.git()
      .Run({"rev-list", "--objects", "--quiet", "--stdin"}, NewHistory(ids))
      .takeError();
}

llvm::Expected<bool> RefPlanner::RunMoved(const std::string& name) const {
  const std::string value = ValueOf(sides_.run, name);
  if (value == ValueOf(sides_.host, name)) return false;
  if (sides_.pinned != nullptr && value == ValueOf(sides_.pinned->refs, name)) return false;
  if (sides_.written.contains(name) || !sides_.HostMoved(name)) return true;
  if (!IsObjectId(value)) return false;
  if (!sides_.host.contains(name)) return true;
  // The run's packed-refs may have an old value of a reference that only the host has moved.
  CORDON_ASSIGN(const std::string news,
                objects_.git().Run({"rev-list", "-1", "--stdin"}, NewHistory(value)));
  return !news.empty();
}

llvm::Expected<std::string> RefPlanner::Obstacle(const std::string& name) const {
  const std::string from = ValueOf(sides_.host, name);
  const std::string to = ValueOf(sides_.run, name);
  if (from == to) return "";
  if (from.empty()) return Clashes(sides_.host, name) ? "another reference is in its way" : "";
  if (!sides_.HostMoved(name)) return "";
  CORDON_ASSIGN(const bool fast_forward, objects_.IsAncestor(from, to));
  return fast_forward && !name.starts_with("refs/tags/") ? "" : "the host has moved on";
}

llvm::Expected<std::optional<RefUpdate>> RefPlanner::Aside(const std::string& name,
                                                           const std::string& value,
                                                           const std::string& why) const {
  const size_t kind_end = name.find('/', std::string_view("refs/").size());
  const std::string own = "cordon-" + run_.substr(0, 8) + "/";
  RefUpdate update{.name = kind_end == std::string::npos
                               ? "refs/heads/" + own + LeafOf("/" + name)
                               : name.substr(0, kind_end + 1) + own + name.substr(kind_end + 1),
                   .to = value,
                   .instead_of = name,
                   .why = why};
  const std::string taken = ValueOf(sides_.host, update.name);
  const std::string hosts = name == "HEAD" ? sides_.host_head.commit : ValueOf(sides_.host, name);
  CORDON_ASSIGN(const bool made, objects_.IsAncestor(value, taken));
  CORDON_ASSIGN(const bool merged, objects_.IsAncestor(value, hosts));
  // A run that went back in history is behind the host too, but the host has not taken that over.
  CORDON_ASSIGN(const bool went_back, objects_.IsAncestor(value, sides_.start().commit));
  if (made || taken == value || (merged && !(went_back && sides_.pinned))) return std::nullopt;
  if (!taken.empty() || Clashes(sides_.host, update.name)) update.refusal = "the name is taken";
  return update;
}

llvm::Expected<std::vector<RefUpdate>> RefPlanner::Plan(const Refs& held) const {
  Refs all = sides_.run;
  all.insert(sides_.host.begin(), sides_.host.end());
  all.erase(kStashRef);
  std::vector<RefUpdate> updates;
  for (const auto& entry : all) {
    const std::string& name = entry.first;
    CORDON_ASSIGN(const bool moved, RunMoved(name));
    if (!moved) continue;
    RefUpdate update{name, ValueOf(sides_.host, name), ValueOf(sides_.run, name)};
    CORDON_ASSIGN(std::string why, Obstacle(name));
    if (why.empty()) why = ValueOf(held, name);
    if (name.starts_with("refs/replace/") && !update.to.empty()) {
      update.refusal = "it makes git show one object in place of another";
    } else if ((IsSymbolic(update.from) || IsSymbolic(update.to)) &&
               !name.starts_with("refs/remotes/")) {
      update.refusal = "it makes one name stand for another";
    } else if (!why.empty()) {
      // The host's own news of a remote is as good as the run's.
      if (!IsObjectId(update.to) || name.starts_with("refs/remotes/")) continue;
      CORDON_ASSIGN(std::optional<RefUpdate> aside, Aside(name, update.to, why));
      if (!aside) continue;
      update = std::move(*aside);
    }
    updates.push_back(std::move(update));
  }
  return updates;
}

llvm::Error RefPlanner::Describe(RefUpdate& update) const {
  if (!IsObjectId(update.to) || update.name.starts_with("refs/remotes/"))
    return llvm::Error::success();
  const bool has_past = IsObjectId(update.from);
  CORDON_ASSIGN(const std::string log,
                objects_.git().Run(
                    {"log", "--format=%h %s", "--stdin"},
                    has_past ? update.to + "\n^" + update.from + "\n" : NewHistory(update.to)));
  for (const llvm::StringRef line : Records(log, '\n')) update.commits.push_back(line.str());
  CORDON_ASSIGN(const bool keeps, objects_.IsAncestor(update.from, update.to));
  update.drops_commits = has_past && !keeps;
  return llvm::Error::success();
}

std::vector<std::string> StashIds(const std::string& log) {
  std::vector<std::string> ids;
  for (const llvm::StringRef line : Records(log, '\n')) {
    if (std::string id = StashIdOf(line); IsObjectId(id)) ids.push_back(std::move(id));
  }
  return ids;
}

std::optional<RefUpdate> PlanStash(const RefSides& sides, const std::string& hosts_log,
                                   const std::string& runs_log, bool may_drop) {
  const std::vector<std::string> hosts = StashIds(hosts_log);
  const bool replaces = may_drop && !sides.HostWrote("logs/refs/stash");
  RefUpdate update{
      .name = kStashRef, .from = ValueOf(sides.host, kStashRef), .log = replaces ? "" : hosts_log};
  std::string last = replaces || hosts.empty() ? "" : hosts.back();
  for (const llvm::StringRef line : Records(runs_log, '\n')) {
    const std::string id = StashIdOf(line);
    const bool is_new = !llvm::is_contained(hosts, id);
    if (!IsObjectId(id) || (!replaces && !is_new)) continue;
    // Each line starts with the id of the line before.
    *update.log += (last.empty() ? std::string(id.size(), '0') : last) + " " +
                   line.split(' ').second.str() + "\n";
    last = id;
    if (is_new)
      update.commits.insert(update.commits.begin(),
                            id.substr(0, 7) + " " + line.split('\t').second.str());
  }
  const std::vector<std::string> ids = StashIds(*update.log);
  if (ids == hosts) return std::nullopt;
  if (!ids.empty()) update.to = ids.back();
  update.drops_commits = ids.size() < hosts.size() + update.commits.size();
  return update;
}

llvm::Error UpdateRefs(const std::string& git_folder, const std::vector<RefUpdate>& updates,
                       const std::string& message, UndoLog& undo) {
  const Git git = Git::For(git_folder);
  const std::string stash_log = ChildOf(git_folder, "logs/refs/stash");
  const std::string old_log = ToOptional(ReadContent(stash_log, kMaxTextBytes)).value_or("");
  std::optional<std::string> new_log;
  std::string forward;
  std::string back;
  for (const RefUpdate& update : updates) {
    if (!update.refusal.empty()) continue;
    if (update.log) new_log = update.log;
    if (update.name != "HEAD" && !IsSymbolic(update.from) && !IsSymbolic(update.to)) {
      if (update.from == update.to) continue;
      forward += Instruction(update.name, update.from, update.to);
      back += Instruction(update.name, update.to, update.from);
      continue;
    }
    if (ReadRef(ChildOf(git_folder, update.name)) != update.from)
      return MakeError(Quoted(update.name) + " changed just now");
    CORDON_TRY(SetSingly(git, update.name, update.to, message));
    undo.emplace_back([git, update, message] {
      return !llvm::errorToBool(SetSingly(git, update.name, update.from, message));
    });
  }
  if (new_log)
    undo.emplace_back([=] { return !llvm::errorToBool(WriteStashLog(stash_log, old_log)); });
  if (!forward.empty()) {
    const std::vector<std::string> words = {"update-ref", "--no-deref", "-m", message, "--stdin"};
    CORDON_TRY(git.Run(words, forward).takeError());
    undo.emplace_back([=] { return !llvm::errorToBool(git.Run(words, back).takeError()); });
  }
  return new_log ? WriteStashLog(stash_log, *new_log) : llvm::Error::success();
}

}  // namespace cordon::overlay
