// Works on the text of a path, and never looks at the file system.
#pragma once

#include <string>
#include <string_view>

namespace cordon {

// Removes `.`, `..`, and repeated and final slashes. A relative path keeps the `..` at its start,
// and is empty if it names the current folder.
std::string Normalised(std::string_view path);

// `path` must be absolute and normalised. The root is its own parent.
std::string ParentOf(const std::string& path);
std::string LeafOf(const std::string& path);
std::string ChildOf(const std::string& folder, const std::string& name);

}  // namespace cordon
