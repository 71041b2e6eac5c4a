// Tells when a file that an `until read` names has been opened, from the kernel's own account.
//
// inotify watches inodes of the host, so no link, rename or second mount gets round it, and it
// queues an event before the open returns. It does not say who opened the file, and it cannot watch
// a file before that exists. So any process's open counts, and so does a file that appears.
#pragma once

#include <sys/stat.h>

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/covers/folder_watch.h"
#include "runtime-enforcer/sandbox/mount_table.h"

namespace cordon::enforcer {

class ReadWatch {
 public:
  struct Read {
    enum class Cause {
      kOpened,
      kPassedIn,    // It is one of the run's standard streams.
      kAppeared,    // It is new, and could not be watched from its start.
      kLostEvents,  // The kernel's queue overflowed.
      kInherited,   // The run began from a snapshot that may hold its content.
    };
    Cover rule;
    std::string file;  // As the workload sees it.
    Cause cause = Cause::kOpened;
  };

  // `steps` are the sandbox's mounts and covers.
  ReadWatch(Host host, MountTable table, const std::vector<MountStep>& steps);

  // Returns whether there is any file or folder of the host at which the pattern could match.
  llvm::Expected<bool> Add(const Cover& rule);

  // Forgets the opens so far, which cannot be the workload's.
  void Start();

  // Counts the pattern that was added as number `index` as read.
  void Inherit(size_t index, const std::string& file) {
    Spend(patterns_.at(index), file, Read::Cause::kInherited);
  }

  // The first read for each pattern, once.
  std::vector<Read> Take();
  bool is_spent() const { return spent_ == patterns_.size(); }

  FolderWatch& events() { return events_; }

 private:
  struct Pattern {
    ViewSearch search;
    bool is_spent = false;
    bool has_watch = false;

    const Cover& rule() const { return search.rules().front(); }
  };

  // Why an inode is watched.
  struct Interest {
    Pattern* pattern;
    std::string inside;
    // Set for a folder on the way to a match. Otherwise the file, or all in the folder, matches.
    std::optional<SearchPlace> place;
  };

  // A file or folder that matches.
  struct Match {
    std::string on_host;
    std::string inside;
    bool can_be_linked = false;  // The workload could give its files other names.
  };

  llvm::Error Search(Pattern& pattern);
  SearchOptions WatchingRoutes(Pattern& pattern, llvm::Error& failure);
  llvm::Error WatchHit(Pattern& pattern, const WalkedPath& hit);
  llvm::Error WatchMatch(Pattern& pattern, const std::string& on_host, const std::string& inside);
  llvm::Error WatchTree(Pattern& pattern, const Match& match, bool folder_is_watched);
  llvm::Error Register(const FolderWatch::Watched* watched, const std::string& on_host,
                       Interest interest);
  bool IsWritable(const std::string& on_host, bool or_beneath) const;
  bool IsHidden(const std::string& inside) const;

  void Handle(bool counts_opens);
  void OnNewName(const Interest& route, const std::string& on_host,
                 const FolderWatch::Event& event);
  void Spend(Pattern& pattern, const std::string& file, Read::Cause cause);

  Host host_;
  MountTable table_;
  std::vector<MountStep> mounts_;
  std::vector<std::string> hidden_;
  std::vector<std::pair<dev_t, ino_t>> streams_;
  FolderWatch events_;
  std::deque<Pattern> patterns_;
  std::map<const FolderWatch::Watched*, std::vector<Interest>> interests_;
  std::vector<Read> reads_;
  size_t spent_ = 0;
};

}  // namespace cordon::enforcer
