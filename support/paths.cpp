#include "support/paths.h"

#include <algorithm>

namespace cordon {

std::string Normalised(std::string_view path) {
  const bool is_absolute = path.starts_with('/');
  std::string result;  // Each name has a slash before it.
  result.reserve(path.size() + 1);
  size_t climbed = 0;  // The length of the `..` names at the start of a relative path.
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    if (name.empty() || name == ".") continue;
    if (name != "..") {
      result.append(1, '/').append(name);
    } else if (result.size() > climbed) {
      result.resize(result.rfind('/'));
    } else if (!is_absolute) {
      climbed = result.append("/..").size();
    }
  }
  if (!is_absolute) return result.erase(0, 1);
  return result.empty() ? "/" : result;
}

std::string ParentOf(const std::string& path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

std::string LeafOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string ChildOf(const std::string& folder, const std::string& name) {
  return folder == "/" ? folder + name : folder + "/" + name;
}

}  // namespace cordon
