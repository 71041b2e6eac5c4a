#include "support/helpers.h"

#include <unistd.h>

#include <filesystem>

#include "support/files.h"
#include "support/text.h"

namespace cordon {

llvm::Expected<std::string> FindHelper(std::string_view name) {
  // Not RealPath: the link still names the folder after an upgrade has replaced the program.
  std::error_code error;
  const std::filesystem::path folder =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path();
  if (error) return SysError("read", "/proc/self/exe", error.value());
  std::string path;
  for (const std::filesystem::path& prefix : {folder, folder.parent_path()}) {
    path = prefix / "libexec/cordon" / name;
    if (::access(path.c_str(), F_OK) == 0) return RealPath(path);
  }
  return MakeError("Cordon's helper " + Quoted(path) +
                   " is missing; install with `cmake --install` or the package, not by copying "
                   "`cordon` alone");
}

}  // namespace cordon
