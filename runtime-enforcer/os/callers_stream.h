// Writes to a descriptor that Cordon's caller chose, which an event loop may have left
// non-blocking.
#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon::enforcer {

// As WriteAll, but it waits for room.
llvm::Error WriteToCaller(int fd, std::string_view bytes, const std::string& name);

}  // namespace cordon::enforcer
