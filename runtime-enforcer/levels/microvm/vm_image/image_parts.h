// Turns a tree of unpacked packages into the files that a guest boots from.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime-enforcer/levels/microvm/vm_image/kernel_file.h"
#include "support/error.h"

namespace cordon::enforcer {

// The packages that a shell script can expect.
inline constexpr std::array kBasePackages = {
    "base-files", "base-passwd", "bash",     "coreutils", "dash",    "diffutils", "findutils",
    "grep",       "gzip",        "libc-bin", "mawk",      "netbase", "sed",       "tar"};

// The modules that the guest's init may load.
std::vector<std::string> GuestModules();

// Makes the folder, with /bin and similar folders as links into /usr.
llvm::Error BeginTree(const std::string& tree);

// `package` is for the error.
llvm::Expected<std::string> FindKernelIn(const std::string& tree, const std::string& package);

// An archive of /modules/NAME.ko, for each of GuestModules that is not built in and all they need.
// `tree` holds the modules of the kernel `release`, or is empty if all are built in.
llvm::Error WriteInitrd(const std::string& tree, const std::string& release,
                        const std::string& initrd);

// Does the few steps of the packages' install scripts that their programs need.
llvm::Error FinishRootTree(const std::string& tree);

// A sparse ext4 image that holds a copy of `tree`.
llvm::Error WriteDisk(const std::string& tree, const std::string& disk, uint64_t free_bytes);

}  // namespace cordon::enforcer
