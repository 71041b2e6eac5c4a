#include <sys/stat.h>
#include <unistd.h>

#include "compiler/format/format.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon {

llvm::Error RewritePolicyFile(const std::string& path, std::string_view text) {
  CORDON_ASSIGN(const std::string real, RealPath(path));
  struct stat status;
  if (::stat(real.c_str(), &status) != 0 || ::access(real.c_str(), W_OK) != 0) {
    return SysError("write", path);
  }
  if (!S_ISREG(status.st_mode)) {
    return MakeError("cannot write " + Quoted(path) + ": it is not a regular file");
  }
  CORDON_TRY(ReplaceFile(real, text, status.st_mode & 0777));
  if (::lchown(real.c_str(), status.st_uid, status.st_gid) != 0 && errno != EPERM &&
      errno != EINVAL) {
    return SysError("keep the owner of", path);
  }
  return llvm::Error::success();
}

}  // namespace cordon
