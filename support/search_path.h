// Where Cordon looks for the programs that it runs on the host.
//
// The caller's PATH often has a folder that a workload can write to, such as node_modules/.bin,
// .venv/bin or `.`, and a program there would run outside any sandbox. An earlier run may have
// written it, so the current policy cannot tell which folders are safe. Therefore the tools that
// Cordon itself needs, such as git, never come from PATH.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon {

// /usr/local is last, because a policy that installs packages may let a workload write there.
inline constexpr const char* kSystemPath =
    "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin:/usr/local/sbin";

// The first executable file called `name` in the absolute folders of a list with colons.
std::optional<std::string> FindInFolders(std::string_view folders, std::string_view name);

// The same in the folders of kSystemPath.
std::optional<std::string> FindTool(std::string_view name);

// Like FindTool, but on the caller's PATH, without its relative folders. This is only for a program
// that the user chooses, such as runsc or python3. A run must check that its workload cannot change
// the file.
std::optional<std::string> FindOnPath(std::string_view name);

}  // namespace cordon
