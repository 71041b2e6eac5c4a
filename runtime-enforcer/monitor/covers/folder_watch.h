// The host's folders in which a covered name could appear, watched through inotify.
#pragma once

#include <sys/inotify.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime-enforcer/sandbox/cover_finder.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class FolderWatch {
 public:
  struct Route {
    const CoverSearch* search;
    SearchPlace place;
  };
  struct Watched {
    std::string on_host;
    std::vector<Route> routes;  // Each way in which a search has reached it.
    bool is_folder = true;
  };
  struct Event {
    int watch;
    uint32_t mask;
    std::string name;
  };

  // A folder that is watched closely also tells of each file in it that is opened or closed. That
  // is too much to ask of every folder of a project.
  enum class Depth { kNames, kClosely };

  FolderWatch() = default;
  FolderWatch(const FolderWatch&) = delete;
  FolderWatch& operator=(const FolderWatch&) = delete;
  ~FolderWatch();

  // Null if it is no folder that can be watched. A watch is never made less close.
  Watched* AddFolder(const std::string& on_host, Depth depth);
  // Tells of writes to one file.
  void AddFile(const std::string& on_host);
  // Tells of each open and read of a file, or of the files in a folder, even once they have no
  // name. Null if it cannot be watched.
  Watched* AddForReads(const std::string& on_host);
  void Remove(int watch);

  const Watched* Find(int watch) const;

  int fd() const { return inotify_.get(); }
  // Whether the user's limit of instances or of watches kept a folder from being watched.
  bool is_partial() const { return is_partial_; }

  bool HasEvents() const;
  bool HasKeptEvents() const { return !drained_.empty(); }
  // What is queued, up to a bound.
  std::vector<Event> Read();
  // Empties the kernel's queue, and keeps the events for Read. A long search has to, because its
  // own listings would fill that queue.
  void Drain();

  // As in ForwardingHold. The gateway waits while events are queued, and from Hold to Release.
  llvm::Expected<std::vector<int>> HoldDescriptors();
  void Hold();
  void Release();
  void HoldForGood() { hold_inlet_.Reset(); }
  // Nobody will read the queue again, so it no longer holds the gateway.
  void Stop();

 private:
  Watched* Add(const std::string& on_host, uint32_t mask);

  UniqueFd inotify_;
  std::unordered_map<int, Watched> watched_;
  std::vector<Event> drained_;
  bool is_partial_ = false;
  UniqueFd queue_signal_;  // An epoll of the queue, which the gateway can poll and cannot empty.
  UniqueFd hold_outlet_;
  UniqueFd hold_inlet_;
  bool held_ = false;
};

}  // namespace cordon::enforcer
