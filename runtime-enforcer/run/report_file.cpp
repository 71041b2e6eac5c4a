#include "runtime-enforcer/run/report_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <optional>

#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/os/callers_stream.h"
#include "runtime-enforcer/os/descriptor_names.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

std::string FolderOf(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace

llvm::Expected<ReportFile> ReportFile::Open(const std::string& path) {
  ReportFile file;
  file.path_ = path;
  const auto failed = [&](int error = errno) { return SysError("write the report", path, error); };
  const std::optional<int> stream = DescriptorNamed(path);
  if (stream || path == "/dev/null") {
    file.fd_.Reset(stream ? ::fcntl(*stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                          : ::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file.fd_) return failed();
    if ((::fcntl(file.fd_.get(), F_GETFL) & O_ACCMODE) == O_RDONLY) return failed(EBADF);
    return file;
  }

  file.name_ = std::filesystem::path(path).filename();
  if (file.name_.empty()) return failed(EISDIR);
  file.fd_.Reset(::open(FolderOf(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const int folder = file.fd_.get();
  if (folder < 0 || ::faccessat(folder, ".", W_OK, AT_EACCESS) != 0) return failed();
  struct stat status;
  if (::fstatat(folder, file.name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno != ENOENT) return failed();
  } else if (!S_ISREG(status.st_mode)) {
    return MakeError("--report " + Quoted(path) +
                     " is not a regular file; name another, or a descriptor as /dev/fd/N");
  } else if (::unlinkat(folder, file.name_.c_str(), 0) != 0) {
    return failed();
  }
  return file;
}

llvm::Error ReportFile::Write(const RunReport& report) const {
  const std::string text = report.Json() + "\n";
  if (name_.empty()) return WriteToCaller(fd_.get(), text, path_);
  struct stat then;
  struct stat now;
  if (::fstat(fd_.get(), &then) != 0 || ::stat(FolderOf(path_).c_str(), &now) != 0 ||
      then.st_dev != now.st_dev || then.st_ino != now.st_ino) {
    return MakeError("the folder of the report " + Quoted(path_) +
                     " was moved during the run; do not trust what is there");
  }
  const std::string pinned = "/proc/self/fd/" + std::to_string(fd_.get()) + "/" + name_;
  if (llvm::Error error = ReplaceFile(pinned, text, 0600)) {
    return SysError("write the report", path_, llvm::errorToErrorCode(std::move(error)).value());
  }
  return llvm::Error::success();
}

}  // namespace cordon::enforcer
