#include "runtime-enforcer/services/limits/v2_parent.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <cstdlib>

#include <llvm/ADT/STLExtras.h>

#include "runtime-enforcer/services/limits/systemd_scope.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr const char* kVariable = "CORDON_CGROUP";

bool IsRoot(const std::string& group) { return ReadWords(group, "cgroup.type").empty(); }

llvm::Expected<std::string> NamedParent(const std::string& name) {
  const std::string prefix = std::string(kVariable) + " names " + Quoted(name) + ", which ";
  struct statfs system;
  if (::statfs(name.c_str(), &system) != 0 || system.f_type != CGROUP2_SUPER_MAGIC)
    return MakeError(prefix + "is not a cgroup v2 folder");
  if (!IsRoot(name) && !ReadWords(name, "cgroup.procs").empty())
    return MakeError(prefix + "holds processes; name an empty group");
  return RealPath(name);
}

// Empty if groups may be made beneath `own`.
std::string Obstacle(const std::string& own) {
  if (::access(own.c_str(), W_OK) != 0) return "is not writable";
  if (IsRoot(own)) return "";
  if (ReadWords(own, "cgroup.procs").size() > 1) return "holds other processes";
  // A user's manager does not mark groups as delegated, but leaves alone what is beneath a unit's
  // own group.
  if (HostRunsSystemd() && !IsDelegated(own) && own.find("/user@") == std::string::npos)
    return "is not delegated";
  return "";
}

}  // namespace

llvm::Expected<std::unique_ptr<V2Parent>> V2Parent::Find(const std::string& own) {
  if (const char* const name = std::getenv(kVariable); name != nullptr && *name != '\0') {
    CORDON_ASSIGN(std::string path, NamedParent(name));
    return std::unique_ptr<V2Parent>(new V2Parent(std::move(path)));
  }
  std::unique_ptr<V2Parent> parent(new V2Parent(own));
  if (const std::string obstacle = Obstacle(own); !obstacle.empty()) {
    const std::string problem = "the cgroup " + Quoted(own) + " " + obstacle;
    if (!HostRunsSystemd()) {
      return MakeError(problem + ", and there is no systemd to ask for another; set " + kVariable +
                       " to an empty group that this user owns");
    }
    llvm::Expected<std::string> scope = EnterScope(own);
    if (!scope) {
      return MakeError(problem + ", and systemd gave no scope (" +
                       llvm::toString(scope.takeError()) +
                       "); start cordon as the only process of a unit with Delegate=yes" +
                       (::geteuid() == 0 ? ""
                                         : ", or give this user a manager: install "
                                           "dbus-user-session and run `loginctl enable-linger`"));
    }
    parent->path_ = std::move(*scope);
    parent->is_scope_ = true;
  }
  if (!IsRoot(parent->path_)) {
    CORDON_ASSIGN(parent->leaf_, Cgroup::Make(parent->path_));
    CORDON_TRY(WriteControl(parent->leaf_->path(), "cgroup.procs", "0"));
  }
  return parent;
}

llvm::Error V2Parent::Enable(const std::string& controller) {
  if (llvm::is_contained(ReadWords(path_, "cgroup.subtree_control"), controller))
    return llvm::Error::success();
  if (!llvm::is_contained(ReadWords(path_, "cgroup.controllers"), controller)) {
    const std::string problem =
        "the cgroup " + Quoted(path_) + " has no " + controller + " controller; ";
    if (IsRoot(path_)) return MakeError(problem + "boot a kernel that has it, and has it enabled");
    if (path_.find("/user@") != std::string::npos) {
      return MakeError(problem + "put `Delegate=cpu io memory pids` under [Service] in " +
                       "/etc/systemd/system/user@.service.d/delegate.conf, and log in again");
    }
    return MakeError(problem + "write +" + controller + " to its parent's cgroup.subtree_control");
  }
  CORDON_TRY(WriteControl(path_, "cgroup.subtree_control", "+" + controller));
  enabled_.push_back(controller);
  return llvm::Error::success();
}

V2Parent::~V2Parent() {
  // In a group that is shared, other runs may rely on the controllers by now.
  if (!leaf_) return;
  for (const std::string& controller : enabled_)
    llvm::consumeError(WriteControl(path_, "cgroup.subtree_control", "-" + controller));
  // The monitor, and any helper of its own that is still at work.
  for (const std::string& process : ReadWords(leaf_->path(), "cgroup.procs"))
    llvm::consumeError(WriteControl(path_, "cgroup.procs", process));
}

}  // namespace cordon::enforcer
