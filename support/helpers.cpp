#include "support/helpers.h"

#include <unistd.h>

#include <filesystem>

#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon {
namespace {

constexpr std::string_view kHelperFolder = "/libexec/cordon";

// Not RealPath: the link still names the folder after an upgrade has replaced the program.
llvm::Expected<std::string> OwnPath() {
  std::error_code error;
  const std::string link = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return SysError("read", "/proc/self/exe", error.value());
  llvm::StringRef path = link;
  path.consume_back(" (deleted)");
  return path.str();
}

llvm::Expected<std::string> ExistingProgram(const std::string& path) {
  if (::access(path.c_str(), F_OK) == 0) return RealPath(path);
  return MakeError("Cordon's helper " + Quoted(path) +
                   " is missing; install with `cmake --install` or the package, not by copying "
                   "`cordon` alone");
}

}  // namespace

// An installation's folder wins. Otherwise whoever can add to `bin` could supply other helpers.
std::string HelperFolderOf(const std::string& program) {
  const std::string folder = ParentOf(program);
  const std::string relative(kHelperFolder.substr(1));
  const std::string built = ChildOf(folder, relative);
  const std::string installed = ChildOf(ParentOf(folder), relative);
  const bool is_installed = (LeafOf(folder) == "bin" && ::access(installed.c_str(), F_OK) == 0) ||
                            ::access(built.c_str(), F_OK) != 0;
  return is_installed ? installed : built;
}

llvm::Expected<std::string> FindHelper(std::string_view name) {
  CORDON_ASSIGN(const std::string own, OwnPath());
  const std::string folder = ParentOf(own);
  return ExistingProgram(
      ChildOf(folder.ends_with(kHelperFolder) ? folder : HelperFolderOf(own), std::string(name)));
}

llvm::Expected<std::string> FindCordon() {
  CORDON_ASSIGN(std::string own, OwnPath());
  if (!ParentOf(own).ends_with(kHelperFolder)) return own;
  const std::string prefix = ParentOf(ParentOf(ParentOf(own)));
  const std::string built = ChildOf(prefix, "cordon");
  const std::string installed = ChildOf(prefix, "bin/cordon");
  std::error_code error;
  if (!std::filesystem::is_regular_file(built, error)) return ExistingProgram(installed);
  // A run protects only the one that it came from, so a workload may have made the other.
  if (std::filesystem::exists(installed, error) &&
      !std::filesystem::equivalent(built, installed, error)) {
    return MakeError("both " + Quoted(built) + " and " + Quoted(installed) +
                     " exist; remove the one that is not Cordon's");
  }
  return RealPath(built);
}

}  // namespace cordon
