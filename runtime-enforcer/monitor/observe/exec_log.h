// Journals each program that is executed. The kernel has loaded it and it has not yet run, so its
// path and arguments are what it really got.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <unordered_map>

#include "runtime-enforcer/monitor/fold.h"
#include "runtime-enforcer/monitor/process_info.h"

namespace cordon::enforcer {

struct Execution {
  std::string program;
  std::optional<pid_t> pid;
  std::optional<pid_t> parent;  // The command has none.
  std::string folder;
  Arguments arguments;
  int64_t call = 0;
};

class ExecLog {
 public:
  explicit ExecLog(EventSink sink) : sink_(std::move(sink)) {}

  // `process` is stopped just after its execve.
  llvm::Error Record(pid_t process);
  llvm::Error Record(Execution execution);
  void Forget(pid_t process) { executed_.erase(process); }
  llvm::Error Flush();

 private:
  // The nearest ancestor that executed something. For an orphan, the command.
  std::optional<pid_t> ParentOf(pid_t host_parent) const;

  EventSink sink_;
  std::unordered_map<pid_t, pid_t> executed_;  // From the host's pid to the sandbox's.
  std::optional<pid_t> command_;
  pid_t init_ = 0;
  ByteBudget budget_;
  std::map<std::string, Fold> folded_;
};

}  // namespace cordon::enforcer
