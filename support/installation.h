// Finds a command as the caller's shell would, and what a sandbox must show for that same program
// to run. `init`, `learn` and `run` all go by this. It runs nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cordon {

// The PATH of the standard library, and of a policy that sets none.
inline constexpr const char* kSandboxPath = "/usr/local/bin:/usr/bin:/bin";

struct Installation {
  // The command as PATH names it, and then the interpreter of each script.
  std::vector<std::string> programs;
  // The folders of the caller's PATH that must come before kSandboxPath, in the caller's order.
  std::vector<std::string> search;
  // The files and folders that those programs consist of, outside /usr and the project. None holds
  // the home or the project.
  std::vector<std::string> parts;
};

// A `command` with a slash is a path from `project`, which is real. Nothing if it is not found.
std::optional<Installation> FindInstallation(const std::string& command,
                                             const std::string& project);

// Whether `path` is not already the system's or the project's, and holds neither that nor the home.
bool IsWorthMounting(const std::string& path, const std::string& project);

}  // namespace cordon
