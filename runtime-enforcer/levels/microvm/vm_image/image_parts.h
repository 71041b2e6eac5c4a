// From a tree of unpacked packages to the files that a guest boots from.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime-enforcer/levels/microvm/vm_image/kernel_file.h"
#include "support/error.h"

namespace cordon::enforcer {

// What a shell script may take for granted.
inline constexpr std::array kBasePackages = {
    "base-files", "base-passwd", "bash",     "coreutils", "dash",    "diffutils", "findutils",
    "grep",       "gzip",        "libc-bin", "mawk",      "netbase", "sed",       "tar"};

// Those that the guest's init may load.
std::vector<std::string> GuestModules();

// Makes the folder, with /bin and its like as links into /usr.
llvm::Error BeginTree(const std::string& tree);

// `package` is for the error.
llvm::Expected<std::string> FindKernelIn(const std::string& tree, const std::string& package);

// An archive of /modules/NAME.ko, for each of GuestModules that is not built in and all they need.
// `tree` holds the modules of the kernel `release`, or is empty if all are built in.
llvm::Error WriteInitrd(const std::string& tree, const std::string& release,
                        const std::string& initrd);

// Does the little of the packages' scripts that their programs cannot do without.
llvm::Error FinishRootTree(const std::string& tree);

// A sparse ext4 image that holds a copy of `tree`.
llvm::Error WriteDisk(const std::string& tree, const std::string& disk, uint64_t free_bytes);

}  // namespace cordon::enforcer
