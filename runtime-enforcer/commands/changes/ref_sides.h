// A repository's references twice: as the host has them now, and as the run left them.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::overlay {

// "" if there is no such reference.
std::string ValueOf(const Refs& refs, const std::string& name);

struct RefSides {
  // Empty if either side is not a repository whose references are files.
  static llvm::Expected<std::optional<RefSides>> Read(const ChangeSet& set, size_t overlay,
                                                      const std::string& git_folder);

  // Whether the host has written this file of the repository since the work began.
  bool HostWrote(const std::string& name) const;
  // The same for a reference, wherever it is kept. Without a pin, it may be true of one that did
  // not move.
  bool HostMoved(const std::string& name) const;
  bool HostMovedHead() const;

  // Where HEAD was when the work began, or the host's of today if that was not kept.
  const Head& start() const { return pinned != nullptr ? pinned->head : host_head; }

  std::string git_folder;
  int64_t started = 0;
  const PinnedRepository* pinned = nullptr;
  Refs host;
  Refs run;
  std::set<std::string> written;  // The run's loose references, which it has certainly set.
  Head host_head;
  Head run_head;
};

}  // namespace cordon::overlay
