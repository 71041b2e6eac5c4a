// Knows which traced threads have a table of descriptors to themselves. While such a thread is
// stopped, nobody can use or close what it has opened.
#pragma once

#include <sys/types.h>

#include <unordered_map>

namespace cordon::enforcer {

class DescriptorTables {
 public:
  // `parent` is stopped at the event of a fork or a clone.
  void OnCloned(pid_t parent);
  void OnExecuted(pid_t process) { is_own_[process] = true; }
  void OnEnded(pid_t thread) { is_own_.erase(thread); }

  // False if that is not certain.
  bool IsOwn(pid_t thread) const;

 private:
  std::unordered_map<pid_t, bool> is_own_;
};

}  // namespace cordon::enforcer
