// Runs the host's git so that it starts no other program. It reads no system or user config, and
// hooks, the file monitor and every transport are off. Callers never point it at a folder that a
// workload wrote, and use no command that runs filters.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "support/child_process.h"

namespace cordon::overlay {

bool HasGit();

struct Git {
  static Git For(const std::string& git_folder) { return {"/", {{"GIT_DIR", git_folder}}}; }

  // Whatever the exit status.
  llvm::Expected<Captured> Try(std::vector<std::string> words, std::string_view input = "",
                               std::map<int, int> descriptors = {}) const;
  // Returns the output. The error has what git said.
  llvm::Expected<std::string> Run(const std::vector<std::string>& words,
                                  std::string_view input = "",
                                  std::map<int, int> descriptors = {}) const;

  std::string folder;
  Variables variables;
};

// The parts of `output` that are not empty.
llvm::SmallVector<llvm::StringRef> Records(llvm::StringRef output, char end);

}  // namespace cordon::overlay
