// The files that the porter serves, as a FUSE file system whose server is on the host.
#pragma once

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::guest {

// Prepare starts the two processes that carry requests and replies. Mount, at kHostFiles, must wait
// until the guest has its orders, or a snapshot would remember the files of one run.
class HostFiles {
 public:
  static llvm::Expected<HostFiles> Prepare(UniqueFd port);
  llvm::Error Mount();

 private:
  UniqueFd device_;
  UniqueFd gate_;
};

}  // namespace cordon::guest
