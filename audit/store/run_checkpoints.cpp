#include "audit/store/run_checkpoints.h"

#include <fcntl.h>

#include "audit/journal/journal_writer.h"
#include "audit/store/layout.h"

namespace cordon::audit {

llvm::Error RunCheckpointWriter::Append(std::string_view note) {
  if (!file_) {
    file_.Reset(
        ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, kFileMode));
    if (!file_) return SysError("create", path_);
  }
  CORDON_TRY(AppendWhole(file_, bytes_, note, path_));
  ++count_;
  return llvm::Error::success();
}

}  // namespace cordon::audit
