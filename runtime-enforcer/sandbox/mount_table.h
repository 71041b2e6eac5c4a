// The host's mounts, as /proc/self/mountinfo lists them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace cordon::enforcer {

struct HostMount {
  std::string device;  // "major:minor"
  std::string root;    // The folder of the file system that is mounted.
  std::string point;
  std::string type;

  // Whether writing to its files configures the kernel.
  bool IsKernelInterface() const;
};

class MountTable {
 public:
  explicit MountTable(std::string_view mountinfo);
  static llvm::Expected<MountTable> Read();

  // The mounts that nothing else covers.
  const std::vector<HostMount>& mounts() const { return mounts_; }

  // The mount that holds a real path. Null only inside a chroot.
  const HostMount* Holding(const std::string& path) const;

  // Each real path at which the object at `path`, or a part of it, can be seen. `path` is one.
  std::vector<std::string> Aliases(const std::string& path) const;

 private:
  std::vector<HostMount> mounts_;
};

}  // namespace cordon::enforcer
