// What a call with `is_builtin` runs in place of a program, so that it needs none in the sandbox.
#pragma once

#include <string>
#include <vector>

namespace cordon::enforcer::calls {

// The call server executes its own program with the call's command as `words`, and this is then its
// `main`. So the process is like any other command of a call. `words` is not empty.
int RunBuiltin(const std::vector<std::string>& words);

}  // namespace cordon::enforcer::calls
