// FUSE messages on a stream of bytes. Each starts with its own length.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace cordon::enforcer::vm {

// As a FUSE request's number, it says that the guest's init has answered the request itself.
inline constexpr uint64_t kWantsNoReply = UINT64_MAX;

// Passes each message that is read from the blocking `fd` to `take`, until that returns false, the
// stream ends, or a length is out of bounds. Says whether it was the stream that ended.
bool ReadFuseMessages(int fd, const std::function<bool(std::string_view)>& take);

}  // namespace cordon::enforcer::vm
