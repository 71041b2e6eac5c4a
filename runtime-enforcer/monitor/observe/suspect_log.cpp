#include "runtime-enforcer/monitor/observe/suspect_log.h"

#include "runtime-enforcer/monitor/observe/routine.h"

namespace cordon::enforcer {

SuspectLog::SuspectLog(const std::vector<MountStep>& steps, FileAdvisor advisor, EventSink sink)
    : judge_(
          steps,
          [this](const std::string& path) {
            return path == current_->path ? current_->type : current_->parent_type;
          },
          FileJudge::Root::kOwn),
      files_(std::move(advisor), std::move(sink)) {}

llvm::Error SuspectLog::Record(const SuspectAccess& suspect) {
  const FileAccess access{.path = suspect.path,
                          .intent = suspect.intent,
                          .syscall = suspect.syscall,
                          .program = suspect.program,
                          .pid = suspect.pid,
                          .needed_by = suspect.needed_by,
                          .call = suspect.call};
  if (!suspect.endpoint.empty()) return files_.TriedNetwork(access, suspect.endpoint);
  current_ = &suspect;
  const std::optional<FileDenial> denial =
      judge_.Judge({suspect.path, suspect.type != 0}, suspect.intent);
  current_ = nullptr;
  if (!access.needed_by.empty()) {
    if (denial) return files_.Denied(access, *denial);
    return access.program.empty() ? llvm::Error::success() : files_.Absent(access);
  }
  if (!denial) return llvm::Error::success();
  const bool routine =
      IsRoutine({suspect.written, access.path, access.intent, access.program, files_.home()},
                *denial, [&] { return suspect.arguments; });
  return routine ? files_.Probed(access, *denial) : files_.Denied(access, *denial);
}

}  // namespace cordon::enforcer
