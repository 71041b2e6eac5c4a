#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include <climits>

#include "support/text.h"
#include "support/unique_fd.h"

namespace cordon {

llvm::Expected<std::string> ReadFile(const std::string& path, size_t max_bytes) {
  const UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  return file ? ReadAll(file.get(), max_bytes, path) : SysError("read", path);
}

llvm::Expected<std::string> ReadAll(int fd, size_t max_bytes, const std::string& path) {
  std::string content;
  std::array<char, 16384> buffer;
  while (true) {
    const ssize_t count = ::read(fd, buffer.data(), buffer.size());
    if (count == 0) return content;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SysError("read", path);
    content.append(buffer.data(), count);
    if (content.size() > max_bytes) {
      return MakeError("cannot read " + Quoted(path) + ": it is larger than the limit of " +
                       std::to_string(max_bytes) + " bytes");
    }
  }
}

llvm::Error WriteAll(int fd, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SysError("write", name);
    bytes.remove_prefix(count);
  }
  return llvm::Error::success();
}

llvm::Error ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode) {
  std::string temporary = path + ".tmp-XXXXXX";
  const UniqueFd file(::mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) return SysError("write", path);
  llvm::Error error = [&]() -> llvm::Error {
    CORDON_TRY(WriteAll(file.get(), bytes, path));
    if (::fchmod(file.get(), mode) != 0) return SysError("set the mode of", path);
    if (::rename(temporary.c_str(), path.c_str()) != 0) return SysError("replace", path);
    return llvm::Error::success();
  }();
  if (error) ::unlink(temporary.c_str());
  return error;
}

llvm::Error MakeDirectories(const std::string& path, mode_t mode) {
  if (::mkdir(path.c_str(), mode) == 0) return llvm::Error::success();
  const size_t slash = path.find_last_of('/');
  if (errno == ENOENT && slash != std::string::npos && slash != 0) {
    CORDON_TRY(MakeDirectories(path.substr(0, slash), mode));
    if (::mkdir(path.c_str(), mode) == 0) return llvm::Error::success();
  }
  const int error = errno;
  struct stat status;
  if (::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode)) return llvm::Error::success();
  return SysError("create the folder", path, error);
}

llvm::Expected<std::string> RealPath(const std::string& path) {
  std::array<char, PATH_MAX> resolved;
  if (::realpath(path.c_str(), resolved.data()) == nullptr) return SysError("find", path);
  return std::string(resolved.data());
}

bool IsWithin(std::string_view path, std::string_view folder) {
  if (!path.starts_with(folder)) return false;
  return path.size() == folder.size() || folder == "/" || path[folder.size()] == '/';
}

}  // namespace cordon
