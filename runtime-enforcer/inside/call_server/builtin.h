// What a call with `is_builtin` runs in place of a program, so that it needs none in the sandbox.
#pragma once

#include <string>
#include <vector>

namespace cordon::enforcer::calls {

// Runs in a forked child of the call server, and returns the call's exit status. The child is like
// any command of a call: it has the policy's filter and mounts, the call's folder, its streams as
// descriptors 0 to 2 and no others, and no blocked signal. It may allocate. It ends with `_exit`,
// so nothing flushes stdio. `words` is the call's command, and is not empty.
int RunBuiltin(const std::vector<std::string>& words);

}  // namespace cordon::enforcer::calls
