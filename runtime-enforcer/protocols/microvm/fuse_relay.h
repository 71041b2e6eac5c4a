// FUSE messages on a stream of bytes. Each starts with its own length.
#pragma once

#include <functional>
#include <string_view>

namespace cordon::enforcer::vm {

// Passes each message that is read from the blocking `fd` to `take`, until that returns false, the
// stream ends, or a length is out of bounds. Says whether it was the stream that ended.
bool ReadFuseMessages(int fd, const std::function<bool(std::string_view)>& take);

}  // namespace cordon::enforcer::vm
