// Keeps a running sandbox's covers on their names. When a folder of the host changes, it repeats
// the launch's searches there and mounts a cover on each new match. It also tracks the covered
// names that the workload has made itself.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/covers/exposure.h"
#include "runtime-enforcer/monitor/covers/folder_watch.h"
#include "runtime-enforcer/monitor/covers/git_excludes.h"
#include "runtime-enforcer/monitor/covers/git_leftovers.h"
#include "runtime-enforcer/monitor/covers/own_names.h"
#include "runtime-enforcer/monitor/covers/shadowed_files.h"
#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/sandbox/covers.h"

namespace cordon::enforcer {

// Who stands between the workload and the host's files.
enum class FileAccessBy {
  kWorkload,
  kGofer,   // gVisor's file server, which keeps files open after the workload has closed them.
  kPorter,  // A guest's. It asks the gate about each name, and no thread can race it.
};

// The start of a line of the summary about that path.
std::string SummaryStart(const MountStep& cover);

class LiveCovers {
 public:
  // Appends the launch's covers to `steps`.
  llvm::Error Launch(const std::vector<Cover>& rules, const OwnFiles& own, const Host& host,
                     const MountTable& table, std::vector<MountStep>& steps, FileAccessBy by);

  void Begin(LiveRun& run) { run_ = &run; }
  // From here on changes are handled. `process` has the workload's view as its root.
  llvm::Error Attach(pid_t process);
  // Handles all that has changed. An error says that a cover did not hold.
  llvm::Error CatchUp();
  // Repeats every search. It is needed when inotify has lost events or has no watch left.
  llvm::Error SearchAgain();
  llvm::Error Finish();
  const std::string& summary() const { return summary_; }

  bool is_attached() const { return view_.has_value(); }
  bool has_work_left() const {
    return lost_events_ || !changed_.empty() || !changed_indexes_.empty();
  }
  // Whether a mount that is added now holds against the workload's capabilities.
  bool can_protect() const { return can_protect_; }
  const LateMounts& view() const { return *view_; }
  const CoverFinder& finder() const { return *finder_; }
  const CoverNames& names() const { return *names_; }
  GitSafety git() const;
  FolderWatch& watch() { return watch_; }
  OwnNames& own() { return own_; }
  RecentCalls& calls() { return calls_; }
  const RecentCalls& calls() const { return calls_; }
  GitLeftovers& leftovers() { return leftovers_; }
  // Null for a guest, whose calls the monitor cannot change.
  ShadowedFiles* shadows() { return by_ == FileAccessBy::kPorter ? nullptr : &shadows_; }

  // Same contract as CallObserver::OnReturned.
  llvm::Error OnReturned(pid_t thread, bool failed);

  // Whether git is bringing the working tree that holds `path` in line with a commit.
  bool IsCheckingOut(const std::string& path) const;

  // Whether the launch has pinned this folder, and given it no other cover.
  bool IsPinned(const std::string& folder) const { return pins_.contains(folder); }
  // Nothing if `path` is not hidden. Else the file that may be read under that name, or 0.
  std::optional<uint64_t> ReadableInode(const std::string& path) const;
  // The cover has gone, with its file.
  void Forget(const std::string& path) { names_->ForgetWithin(path); }
  // git is about to create this hidden file. It is covered like one of the host's, and watched
  // until its creator has closed it.
  void Lend(const MountStep& cover);

  llvm::Error Journal(const MountStep& cover, const char* change,
                      std::optional<audit::EventVerdict> verdict = {}, int64_t call = 0);

 private:
  struct Late {
    MountStep cover;
    bool replaces = false;
  };

  struct Lent {
    MountStep cover;
    BareHistory history;
  };

  void WatchFolder(const CoverSearch& search, const SearchPlace& place, const std::string& on_host);
  void Place(MountStep& cover);
  std::vector<std::string> PathsOf(const std::string& on_host) const;

  llvm::Error ReadEvents();
  llvm::Error ShowIndexForStaleFiles();
  llvm::Error OnEvent(const FolderWatch::Watched& watched, const FolderWatch::Event& event);
  llvm::Error OnWrite(const std::string& on_host, uint32_t mask);
  llvm::Error CoverChanges();
  llvm::Error OnHits(const CoverSearch& search, const std::vector<SearchHit>& hits);
  llvm::Error ShowIndex(const std::string& git_folder);

  void NoteUnreachableRepository(const MountStep& pointer);

  // In check_exposure.cpp.
  llvm::Error SettleCalls();
  llvm::Error OnLent(const std::string& on_host, uint32_t mask);
  llvm::Error CheckExposure(const Late& late);
  llvm::Error AlarmUnlessTracked(const MountStep& cover);
  llvm::Error Alarm(const MountStep& cover, const std::string& what);

  // In vet_own.cpp.
  llvm::Expected<bool> TakeIfOwn(const SearchHit& hit, const Cover& rule);
  llvm::Expected<bool> TakeIfOwn(const MountStep& cover);
  llvm::Error Adopt(const MountStep& cover, bool may_stay);
  llvm::Error Vet(const std::string& path);
  bool IsCopyOfProtected(const std::string& path) const;
  llvm::Error SetAsideAndTell(const MountStep& cover, const std::string& on_host,
                              const std::string& why);
  void OpenOwnFolders();
  llvm::Error VetAll();

  FileAccessBy by_ = FileAccessBy::kWorkload;
  bool as_device_ = false;
  bool can_protect_ = true;
  bool has_started_ = false;  // The workload may have run.
  bool ended_ = false;
  LiveRun* run_ = nullptr;
  FolderWatch watch_;
  std::unique_ptr<CoverFinder> finder_;
  std::optional<CoverNames> names_;
  std::optional<LateMounts> view_;
  std::optional<GitSettings> callers_git_;
  OwnNames own_;
  RecentCalls calls_;
  GitExcludes excludes_;
  GitLeftovers leftovers_;
  ShadowedFiles shadows_;
  std::optional<Origin> git_rule_;  // One of `std.git`, if the policy has that.
  std::set<std::string> pins_;
  std::map<std::string, Lent> lent_;                              // By the host's path.
  std::map<std::string, std::set<std::string>> hidden_by_index_;  // By the index's folder.

  std::set<std::pair<int, std::string>> changed_;  // A watch, and a name in its folder.
  std::set<std::string> changed_indexes_;
  bool lost_events_ = false;
  bool has_bare_file_ = false;
  bool lost_history_ = false;
  uint64_t searched_ = 0;                         // Folders.
  std::map<std::string, BareHistory> histories_;  // By the host's path.
  std::vector<Late> late_;
  std::set<std::string> ever_covered_;
  std::map<std::string, MountStep>
      appeared_;  // Protected names that are new, and not known as own.
  std::string summary_;
};

}  // namespace cordon::enforcer
