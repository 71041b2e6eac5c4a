// Reads a distribution's kernel and modules. Firecracker boots only an uncompressed kernel, and an
// emulated guest would take seconds to unpack one.
#pragma once

#include <string>
#include <string_view>

#include "support/error.h"

namespace cordon::enforcer {

struct KernelName {
  std::string release;  // "6.1.0-59-cloud-amd64"
  std::string version;  // "6.1.195"
};

// Extracts the vmlinux from `packed`, which is a vmlinux or a bzImage, and writes it to `unpacked`.
// The two paths may be the same. `name` is for the error.
llvm::Expected<KernelName> UnpackKernel(const std::string& packed, const std::string& unpacked,
                                        const std::string& name);

// From the banner in a vmlinux. Debian and Ubuntu keep a release's last number at 0 and give the
// version of the source further on. Both are empty if there is no banner.
KernelName NameOfKernel(std::string_view vmlinux);

// Decompresses gzip, xz, zstd or lz4. Other bytes are returned unchanged.
llvm::Expected<std::string> Decompress(std::string_view bytes, const std::string& name);

}  // namespace cordon::enforcer
