#include "runtime-enforcer/services/control/approver.h"

namespace cordon::enforcer {

llvm::Expected<std::string> GuardApprover(const Job& job, const Setup& setup) {
  if (job.config.approver.empty()) return "";
  CORDON_ASSIGN(const WritableTrees writable, WritableTrees::Find(job, setup.mounts));
  CORDON_ASSIGN(const std::string command,
                writable.GuardCommand("the approver", job.config.approver));
  // Interpreters load modules from the current folder.
  return "cd / || exit; unset OLDPWD; " + command;
}

}  // namespace cordon::enforcer
