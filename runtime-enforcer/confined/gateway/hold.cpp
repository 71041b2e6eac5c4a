#include "runtime-enforcer/confined/gateway/hold.h"

#include <poll.h>

namespace cordon::enforcer {
namespace {

std::vector<UniqueFd> holds;

}  // namespace

void SetHolds(std::vector<UniqueFd> descriptors) { holds = std::move(descriptors); }

bool MayForward() {
  constexpr timespec kPause{0, 50'000};
  for (const UniqueFd& hold : holds) {
    // Nothing tells of a descriptor that has stopped being readable.
    for (pollfd state{hold.get(), POLLIN}; ::poll(&state, 1, 0) != 0;) {
      if ((state.revents & ~POLLIN) != 0) return false;
      ::ppoll(nullptr, 0, &kPause, nullptr);
    }
  }
  return true;
}

}  // namespace cordon::enforcer
