// Decides which of a run's changes may reach the host. Each is judged in the tree as it would be
// once all the chosen changes were applied, because links and repositories have several parts.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/services/overlay/change_set.h"

namespace cordon::overlay {

// Host paths, each with all that is beneath it.
struct Selection {
  bool Includes(const std::string& path) const;

  std::vector<std::string> only;  // Empty for all.
  std::vector<std::string> except;
};

enum class OutsideLinks { kRefuse, kAllow };

struct Reviewed {
  const Change* change = nullptr;
  FileState now;     // The host's.
  FileState wanted;  // The change's `after`, with a safe mode.
  bool done = false;
  std::string refusal;  // Empty if there is none.
};

// The selected changes, with the new folders above them. Those without a refusal can be applied
// without the others.
llvm::Expected<std::vector<Reviewed>> Review(const ChangeSet& set, const Selection& selection,
                                             OutsideLinks links);

}  // namespace cordon::overlay
