#include "support/helpers.h"

#include <unistd.h>

#include <filesystem>

#include "support/files.h"
#include "support/text.h"

namespace cordon {
namespace {

constexpr std::string_view kHelperFolder = "/libexec/cordon";

// Not RealPath: the link still names the folder after an upgrade has replaced the program.
llvm::Expected<std::filesystem::path> OwnPath() {
  std::error_code error;
  std::filesystem::path path = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return SysError("read", "/proc/self/exe", error.value());
  return path;
}

// Returns whichever exists: the path in a build tree, or the path in an installation.
llvm::Expected<std::string> EitherProgram(const std::string& built, const std::string& installed) {
  for (const std::string& path : {built, installed}) {
    if (::access(path.c_str(), F_OK) == 0) return RealPath(path);
  }
  return MakeError("Cordon's helper " + Quoted(installed) +
                   " is missing; install with `cmake --install` or the package, not by copying "
                   "`cordon` alone");
}

}  // namespace

llvm::Expected<std::string> FindHelper(std::string_view name) {
  CORDON_ASSIGN(const std::filesystem::path own, OwnPath());
  const std::filesystem::path folder = own.parent_path();
  if (folder.native().ends_with(kHelperFolder)) return EitherProgram(folder / name, folder / name);
  const std::filesystem::path helper = std::filesystem::path(kHelperFolder.substr(1)) / name;
  return EitherProgram(folder / helper, folder.parent_path() / helper);
}

llvm::Expected<std::string> FindCordon() {
  CORDON_ASSIGN(const std::filesystem::path own, OwnPath());
  if (!own.parent_path().native().ends_with(kHelperFolder)) return own.string();
  const std::filesystem::path prefix = own.parent_path().parent_path().parent_path();
  return EitherProgram(prefix / "cordon", prefix / "bin/cordon");
}

}  // namespace cordon
