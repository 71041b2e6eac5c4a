#include "audit/store/layout.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdlib>

namespace cordon::audit {
namespace {

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

llvm::Expected<std::string> StoreLocation() {
  if (std::string home = Variable("CORDON_HOME"); !home.empty()) return home;
  // The XDG specification says to ignore a relative path.
  if (const std::string state = Variable("XDG_STATE_HOME"); state.starts_with('/')) {
    return state + "/cordon";
  }
  if (const std::string home = Variable("HOME"); home.starts_with('/')) {
    return home + "/.local/state/cordon";
  }
  return MakeError("cannot tell where the store is: set CORDON_HOME, XDG_STATE_HOME or HOME");
}

bool IsHex(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool Exists(const std::string& path) {
  struct stat status;
  return ::lstat(path.c_str(), &status) == 0 || errno != ENOENT;
}

llvm::Expected<UniqueFd> OpenLocked(const std::string& path, int flags, int operation) {
  UniqueFd file(::open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, kFileMode));
  if (!file) return SysError("open", path);
  while (::flock(file.get(), operation) != 0) {
    if (errno != EINTR) return SysError("lock", path);
  }
  return file;
}

}  // namespace cordon::audit
