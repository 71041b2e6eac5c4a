// Makes the guest's kernel, initrd and root image from the distribution's packages. The kernel
// may come from a file instead, and on a host without apt it is by default the host's own.
#pragma once

#include <string>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "runtime-enforcer/levels/microvm/vm_image/prepared.h"
#include "support/error.h"

namespace cordon::enforcer {

// Fields that are left empty keep their values from the existing image.
struct PrepareRequest {
  std::string kernel;   // A package, a path with a slash, or kHostKernel.
  std::string modules;  // A folder or kNoModules, for a kernel that is no package.
  std::vector<std::string> extra_packages;
  bool kernel_only = false;
  bool update = false;  // Whether to fetch the package lists instead of reading the host's.
};

using Progress = llvm::function_ref<void(const std::string&)>;

// Does nothing if the image in `folder` is complete, up to date and as requested. If it fails or is
// killed, that image stays.
llvm::Expected<PreparedImage> PrepareImage(const std::string& folder, PrepareRequest request,
                                           Progress progress);

// Why the image should be made again, going by the host's package lists and the kernel's file.
// Empty if it is up to date.
llvm::Expected<std::string> WhyStale(const PreparedImage& image);

}  // namespace cordon::enforcer
