// Tells a try at a file from the looking around that loaders, libraries and interpreters do at each
// start, and manage without. Both are refused and journalled; only a try counts as a violation.
#pragma once

#include <string>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/monitor/observe/file_judge.h"

namespace cordon::enforcer {

struct FileTry {
  const std::string& written;  // As the program passed it.
  const std::string& path;
  Intent intent;
  const std::string& program;
  const std::string& home;  // The caller's.
};

// `arguments` gives the program's own, which are read only if they matter.
bool IsRoutine(const FileTry& attempt, const FileDenial& denial,
               llvm::function_ref<std::vector<std::string>()> arguments);

}  // namespace cordon::enforcer
