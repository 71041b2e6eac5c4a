#include "runtime-enforcer/supervise/process_info.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/launch/host.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

// The process's id in each pid namespace, from the one of /proc inwards.
std::vector<pid_t> NestedPids(const std::string& process) {
  llvm::Expected<std::string> status = ReadFile("/proc/" + process + "/status", 1 << 20);
  if (!status) {
    llvm::consumeError(status.takeError());
    return {};
  }
  llvm::SmallVector<llvm::StringRef, 4> fields;
  llvm::StringRef(*status)
      .split("\nNStgid:")
      .second.split('\n')
      .first.split(fields, '\t', -1, false);
  std::vector<pid_t> pids;
  for (const llvm::StringRef field : fields) {
    if (field.getAsInteger(10, pids.emplace_back())) return {};
  }
  return pids;
}

}  // namespace

std::string ProgramOf(pid_t thread) {
  llvm::Expected<std::optional<std::string>> path =
      ReadLink("/proc/" + std::to_string(thread) + "/exe");
  if (path) return path->value_or("");
  llvm::consumeError(path.takeError());
  return "";
}

std::optional<pid_t> SandboxPidOf(pid_t thread) {
  static const size_t depth = NestedPids("self").size();
  const std::vector<pid_t> pids = NestedPids(std::to_string(thread));
  if (pids.size() <= depth) return std::nullopt;
  return pids[depth];
}

}  // namespace cordon::enforcer
