#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/monitor/observe/file_log.h"
#include "runtime-enforcer/monitor/observe/suspect.h"

namespace cordon::enforcer {

// The host's half of a guest's Observer.
class SuspectLog {
 public:
  // `steps` must outlive it.
  SuspectLog(const std::vector<MountStep>& steps, FileAdvisor advisor, EventSink sink);

  llvm::Error Record(const SuspectAccess& suspect);
  llvm::Error Flush() { return files_.Flush(); }
  std::string Summary() const { return files_.Summary(); }

 private:
  const SuspectAccess* current_ = nullptr;
  FileJudge judge_;
  FileLog files_;
};

}  // namespace cordon::enforcer
