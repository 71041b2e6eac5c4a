// Runs the host's git so that it starts no other program. It reads no system or user config, and
// hooks, the file monitor and every transport are off. Callers use no command that runs filters.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "support/child_process.h"

namespace cordon {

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
  std::optional<std::chrono::milliseconds> time_limit;
};

// The parts of `output` that are not empty.
llvm::SmallVector<llvm::StringRef> Records(llvm::StringRef output, char end);

struct GitSetting {
  std::string key;                   // Its section and its last name are in lower case.
  std::optional<std::string> value;  // Absent for a key that stands alone, which means true.

  bool operator==(const GitSetting&) const = default;
};
using GitSettings = std::vector<GitSetting>;

// Parses the output of `git config -z --list`.
GitSettings ParseGitListing(llvm::StringRef listing);

// The settings in the text of one config file, without those of the files that it includes.
llvm::Expected<GitSettings> ParseGitConfig(std::string_view text);

}  // namespace cordon
