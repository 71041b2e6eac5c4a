#include "support/search_path.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include <llvm/ADT/StringExtras.h>

#include "support/text.h"

namespace cordon {

std::optional<std::string> FindInFolders(std::string_view folders, std::string_view name) {
  for (const llvm::StringRef folder : llvm::split(folders, ':')) {
    std::string path = folder.rtrim('/').str() + "/" + std::string(name);
    struct stat file;
    if (StartsWith(folder, "/") && ::stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
        ::access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindTool(std::string_view name) {
  return FindInFolders(kSystemPath, name);
}

std::optional<std::string> FindOnPath(std::string_view name) {
  const char* const path = std::getenv("PATH");
  return FindInFolders(path != nullptr ? path : kSystemPath, name);
}

}  // namespace cordon
