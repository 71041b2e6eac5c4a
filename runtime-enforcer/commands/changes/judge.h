// Decides which of a run's changes may reach the host. Each is judged in the tree as it would be
// once all the chosen changes were applied, because links and repositories have several parts.
#pragma once

#include <vector>

#include "runtime-enforcer/commands/changes/reviewed.h"
#include "runtime-enforcer/services/overlay/guards.h"

namespace cordon::overlay {

enum class OutsideLinks { kRefuse, kAllow };

// Sets the refusals of the selected items. Those that stay chosen can be applied without the
// others. It may be called again after some routes or conflicts have changed.
void Judge(const ChangeSet& set, const Guards& guards, OutsideLinks links,
           std::vector<Reviewed>& items);

}  // namespace cordon::overlay
