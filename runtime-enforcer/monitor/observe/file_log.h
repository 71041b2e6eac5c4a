// Journals file accesses, and sums up the refused ones.
//
// The workload chooses its paths, so they cannot all be told apart. A denial is counted under its
// own path while there is room, then under its rule and the top of its path, and at last under its
// rule alone. A flood in one place therefore leaves room for a denial in another.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime-enforcer/monitor/fold.h"
#include "runtime-enforcer/monitor/observe/file_advice.h"

namespace cordon::enforcer {

struct FileAccess {
  std::string path;
  Intent intent;
  std::string_view syscall;
  std::string program;
  std::optional<int64_t> pid;
  std::string needed_by;      // For a loader or an interpreter, the program that it was to run.
  bool is_exception = false;  // A cover has the name, and yet the access is allowed.
  bool is_certain = false;    // The kernel gave the path, and not the workload's memory.
  int64_t call = 0;
};

class FileLog {
 public:
  FileLog(FileAdvisor advisor, EventSink sink)
      : advisor_(std::move(advisor)), sink_(std::move(sink)) {}

  const std::string& home() const { return advisor_.home(); }

  llvm::Error Denied(const FileAccess& access, const FileDenial& denial);
  // Refused too, but journalled without a verdict, once for each path.
  llvm::Error Probed(const FileAccess& access, const FileDenial& denial);
  llvm::Error Allowed(const FileAccess& access);
  // A loader or an interpreter that is neither in the sandbox nor on the host.
  llvm::Error Absent(const FileAccess& access);
  // The call's path could not be read.
  llvm::Error Unseen(const FileAccess& access);
  // A connection to `endpoint`, which is outside the sandbox or is a name server. It is journalled
  // if the policy has no network, because no gateway then sees it.
  llvm::Error TriedNetwork(const FileAccess& access, const std::string& endpoint);

  llvm::Error Flush();
  std::string Summary() const;

 private:
  struct Tally {
    Fold fold;
    std::string line;  // For the summary.
    Advice advice;
    bool is_credential = false;
  };

  FileAdvisor advisor_;
  EventSink sink_;
  std::map<std::string, Tally> denials_;
  std::map<std::string, size_t> paths_in_group_;
  size_t paths_ = 0;
  std::map<std::string, Fold> others_;
  std::map<std::string, Advice> advice_for_probed_;
  ByteBudget allowed_budget_;
  std::string absent_;  // The first, for the summary.
};

}  // namespace cordon::enforcer
