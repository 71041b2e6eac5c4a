#include "runtime-enforcer/services/overlay/kept_runs.h"

#include <sys/file.h>

#include <cstdio>

#include <llvm/ADT/STLExtras.h>

#include "audit/journal/line_reader.h"
#include "audit/store/layout.h"
#include "audit/store/ledger_entry.h"
#include "runtime-enforcer/services/overlay/change_set.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::overlay {
namespace {

constexpr const char* kWorkPrefix = "new-";
constexpr const char* kDoomedSuffix = ".discarded";

UniqueFd LockFolder(const std::string& path, int operation) {
  UniqueFd folder = OpenStrictly(AT_FDCWD, path.c_str(), O_RDONLY | O_DIRECTORY);
  return folder && ::flock(folder.get(), operation) == 0 ? std::move(folder) : UniqueFd();
}

// Its copies stay, if it made any.
void SweepKilledRun(const std::string& folder) {
  ChangeSet set{.folder = folder};
  if (!audit::Exists(set.LaunchFolder())) return;
  set.lock = LockFolder(folder, LOCK_EX | LOCK_NB);
  if (!set.lock || llvm::errorToBool(ReadStart(set))) return;
  bool has_copies = !set.saved.empty();
  for (size_t i = 0; i < set.overlays.size(); ++i) {
    const auto copies = ToOptional(ListFolder(set.Upper(i)));
    has_copies = has_copies || !copies || !copies->empty();
  }
  llvm::consumeError(has_copies ? RemoveTree(set.LaunchFolder()) : RemoveKept(folder));
}

// A run's start needs this too, and cannot afford the audit commands' catalog. So it searches the
// ledger's text, and parses only the lines that may be the answer.
llvm::Expected<std::string> BegunRun(const std::string& store, const std::string& name) {
  const std::string ledger = audit::StorePaths{store}.Ledger();
  const bool is_last = name == "last";
  std::vector<std::string> lines;
  const auto note = [&](std::string_view line) {
    if (line.find(R"("begin")") == std::string_view::npos) return true;
    if (is_last) lines.clear();
    if (is_last || line.find('"' + name) != std::string_view::npos) lines.emplace_back(line);
    return true;
  };
  if (!name.empty() && audit::Exists(ledger))
    CORDON_TRY(audit::ForEachLine(ledger, note).takeError());
  audit::LightJsonParser parser;
  std::string found;
  for (const std::string& line : lines) {
    const std::optional<audit::LedgerEntry> entry = audit::ParseLedgerEntry(line, parser);
    if (!entry || (!is_last && !entry->run.starts_with(name))) continue;
    if (!found.empty() && found != entry->run) {
      return MakeError(Quoted(name) + " is the start of more than one run's id, such as " + found +
                       " and " + entry->run);
    }
    found = entry->run;
  }
  if (!found.empty()) return found;
  if (is_last) return MakeError("the store at " + Quoted(store) + " has no runs");
  return MakeError("no run's id starts with " + Quoted(name) + "; 'cordon audit runs' lists them");
}

}  // namespace

std::string ChangesFolder(const std::string& store) { return store + "/changes"; }

llvm::Expected<std::vector<std::string>> KeptRuns(const std::string& store) {
  std::vector<std::string> runs;
  if (!audit::Exists(ChangesFolder(store))) return runs;
  CORDON_ASSIGN(const auto entries, ListFolder(ChangesFolder(store)));
  for (const FolderEntry& entry : entries) {
    if (audit::IsHex(entry.name)) runs.push_back(entry.name);
  }
  return runs;
}

llvm::Expected<std::string> FindKeptRun(const std::string& store, const std::string& name) {
  CORDON_ASSIGN(const std::vector<std::string> kept, KeptRuns(store));
  if (llvm::is_contained(kept, name)) return name;
  CORDON_ASSIGN(const std::string run, BegunRun(store, name));
  CORDON_ASSIGN(const std::string holder, HolderOf(store, run));
  if (holder.empty() || holder == run) return run;
  return MakeError("run " + holder + " continued run " + run + ", and has its changes now");
}

llvm::Expected<std::string> HolderOf(const std::string& store, const std::string& id) {
  CORDON_ASSIGN(const std::vector<std::string> kept, KeptRuns(store));
  if (llvm::is_contained(kept, id)) return id;
  for (const std::string& run : kept) {
    ChangeSet set{.folder = ChildOf(ChangesFolder(store), run)};
    // Another run's damage is for whoever opens that run.
    if (!llvm::errorToBool(ReadStart(set)) && llvm::is_contained(set.continues, id)) return run;
  }
  return "";
}

llvm::Expected<WorkFolder> WorkFolder::Make(const std::string& changes) {
  CORDON_TRY(MakeDirectories(changes, audit::kFolderMode));
  // Keeps Sweep from taking the new folder before it is locked.
  const UniqueFd making = LockFolder(changes, LOCK_SH);
  if (!making) return SysError("lock", changes);
  WorkFolder work;
  CORDON_ASSIGN(work.folder, TemporaryFolder::Make(changes, kWorkPrefix));
  work.lock = LockFolder(work.folder.path(), LOCK_EX);
  if (!work.lock) return SysError("lock", work.folder.path());
  return work;
}

llvm::Error RemoveKept(const std::string& folder) {
  const std::string doomed = folder + kDoomedSuffix;
  if (::rename(folder.c_str(), doomed.c_str()) != 0) return SysError("remove", folder);
  return RemoveTree(doomed);
}

void Sweep(const std::string& changes) {
  for (const FolderEntry& entry :
       ToOptional(ListFolder(changes)).value_or(std::vector<FolderEntry>())) {
    const std::string path = ChildOf(changes, entry.name);
    if (audit::IsHex(entry.name)) SweepKilledRun(path);
    if (!entry.name.starts_with(kWorkPrefix) && !entry.name.ends_with(kDoomedSuffix)) continue;
    UniqueFd no_making = LockFolder(changes, LOCK_EX | LOCK_NB);
    const UniqueFd abandoned = no_making ? LockFolder(path, LOCK_EX | LOCK_NB) : UniqueFd();
    no_making.Reset();
    if (abandoned) llvm::consumeError(RemoveTree(path));
  }
}

}  // namespace cordon::overlay
