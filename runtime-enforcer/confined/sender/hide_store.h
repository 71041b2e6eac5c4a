#pragma once

#include <string>

#include "support/error.h"

namespace cordon::enforcer {

// Puts the store, and the monitor's memory and descriptors, out of the reach of this process and of
// all that it starts. The process must have one thread. `store` is a real path.
llvm::Error HideStore(const std::string& store);

// HideStore's fallback where user namespaces are forbidden. It also prevents creating files
// directly in the folders above the store.
llvm::Error HideStoreByLandlock(const std::string& store);

}  // namespace cordon::enforcer
