// Finds the files that a guest boots from: those that the policy pins, and else the prepared ones.
#pragma once

#include <string>

#include "compiler/policy/policy.h"
#include "runtime-enforcer/levels/microvm/vm_image/prepared.h"
#include "support/error.h"

namespace cordon::enforcer {

struct VmImage {
  VmFile kernel;  // Uncompressed. For a pinned kernel, the digest is of the original file.
  VmFile initrd;  // Empty for a pinned kernel without an initrd.
  VmFile root;    // None unless the policy names one.
  std::string kernel_release;  // As `uname -r` gives it: "6.1.0-59-cloud-amd64".
  std::string kernel_version;  // The source's version: "6.1.195". Empty if the file does not say.
};

// A pinned file is copied into the store and checked there, so that what boots is what was checked.
// The copy is used until the original changes. `copies` names another folder than the store's for
// the pinned files.
llvm::Expected<VmImage> FindVmImage(const VmSettings& vm, const std::string& store,
                                    std::string copies = "");

}  // namespace cordon::enforcer
