// The host paths that the workload can change. A program that the operator runs outside the sandbox
// must load nothing from them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/sandbox/host.h"

namespace cordon::enforcer {

class WritableTrees {
 public:
  static llvm::Expected<WritableTrees> Find(const Job& job, const std::vector<Mount>& mounts);

  // The rule under which the workload can change the file, or a folder or link on the way to it.
  const Origin* Reaching(const std::string& path) const;

  // A shell command that runs `command` with no folder on its PATH that the workload can write.
  // Refuses a command that names a path that the workload can change. `who` is for the error.
  llvm::Expected<std::string> GuardCommand(const std::string& who,
                                           const std::string& command) const;

  const Host& host() const { return host_; }

 private:
  Host host_;
  std::vector<std::pair<std::string, Origin>> trees_;
  std::string store_;  // Hidden, whatever is mounted.
};

// Refuses a runtime, by its real path, that the workload could replace for later runs.
llvm::Error GuardProgram(const Job& job, const std::string& path);

}  // namespace cordon::enforcer
