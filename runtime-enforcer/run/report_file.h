// Where `--report` writes. The file may lie in a folder that the workload can write, so it is
// replaced by name and never opened: a link or a file that the workload left there is not followed
// or kept.
#pragma once

#include <string>

#include "runtime-enforcer/run/run_report.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

class ReportFile {
 public:
  // Call it before anything runs. Removes an earlier report, so that a crash leaves none.
  // /dev/stdout, /dev/stderr, /dev/null and /dev/fd/N are written to as they are.
  static llvm::Expected<ReportFile> Open(const std::string& path);

  llvm::Error Write(const RunReport& report) const;

 private:
  std::string path_;
  std::string name_;  // Empty for a stream.
  UniqueFd fd_;       // The stream, or else the folder.
};

}  // namespace cordon::enforcer
