// A step that a service adds between `clone` and `execve`.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace cordon::enforcer {

struct ChildHook {
  enum class When {
    // In init, with every capability over its own mount namespace, while the host's files are still
    // in reach. Not at level `process`.
    kBeforeMounts,
    // In init, in the new root, with every capability over the network namespace, whose loopback is
    // up. At level `microvm` that is the VMM's sandbox. Not at level `process`.
    kNetwork,
    // In init, before the workload's process is made. At level `namespace` it is in the new root.
    kInit,
    // In the workload's process, without capabilities, just before its filter is loaded.
    kWorkload,
  };

  When when = When::kInit;
  std::string doing;  // Completes "cannot …", as in "limit the size of files".
  // Descriptors of the monitor that `run` needs. They must be close-on-exec. Init closes its copies
  // once the workload's process exists.
  std::vector<int> descriptors;
  std::function<bool()> run;  // May not allocate. On failure it leaves errno set.
};

}  // namespace cordon::enforcer
