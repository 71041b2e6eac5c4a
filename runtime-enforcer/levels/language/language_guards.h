// What level `language` adds to the guards of every level.
#pragma once

#include <vector>

#include "compiler/policy/policy.h"

namespace cordon::enforcer {

std::vector<SyscallRule> LanguageGuards();

}  // namespace cordon::enforcer
