// Runs a function that blocks in a child process, so that the server's loop goes on meanwhile.
#pragma once

#include <functional>
#include <string>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/os/event_loop.h"

namespace cordon::enforcer::serve {

// `done` gets what `work` returned, or its error with any code that Refusal gave it. It is called
// once, and before this returns only if no child could be started.
void RunErrand(EventLoop& loop, llvm::function_ref<llvm::Expected<std::string>()> work,
               std::function<void(llvm::Expected<std::string> result)> done);

}  // namespace cordon::enforcer::serve
