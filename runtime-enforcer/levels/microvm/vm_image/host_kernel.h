// Finds the kernels and modules that are installed on a host, in the places where Fedora, Arch,
// Debian and Ubuntu keep them. `root` is "" for this host.
#pragma once

#include <string>

#include "support/error.h"

namespace cordon::enforcer {

// As `uname -r` gives it.
std::string RunningRelease();

// The file of the kernel `running`, or of the newest if an upgrade has removed that one. It is an
// error, which says what to do, if the caller cannot read it.
llvm::Expected<std::string> FindHostKernel(const std::string& root, const std::string& running);

llvm::Expected<std::string> FindHostModules(const std::string& root, const std::string& release);

}  // namespace cordon::enforcer
