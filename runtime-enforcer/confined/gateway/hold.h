// Keeps the gateway from passing anything on while the monitor does not yet know whether the
// workload has read a hidden file, or one that ends a grant. See monitor/forwarding_hold.h for the
// other side.
#pragma once

#include <cstddef>
#include <vector>

#include "compiler/policy/network_rules.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// From here on, each lapse that the monitor sends is added to `rules`.
void SetHolds(std::vector<UniqueFd> descriptors, NetworkRules& rules);

// Call it after a read, and before those bytes go anywhere. It waits for the monitor's checks of
// all that happened before, and returns false if one of them has failed. What is decided after it
// is decided with every lapse so far.
bool MayForward();

// A stream was decided before its bytes came. So call this before reading one: it returns how many
// of `most` bytes were there before any read that the stream's decision did not know of. If it is
// 0, leave the stream as it is until it is next ready.
size_t SafeToRead(int socket, size_t most);

// The latest lapse, if there has been one since the last call. The caller must then decide each
// connection again: no stream is read between a lapse and this call.
const Lapse* TakeLapse();

}  // namespace cordon::enforcer
