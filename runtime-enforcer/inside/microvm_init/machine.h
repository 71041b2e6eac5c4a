// What the guest's init does to its own machine.
#pragma once

#include <cstdint>
#include <set>
#include <string>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::guest {

// Mounts /dev, /proc, /sys and the cgroups, and returns the words of the kernel's command line.
llvm::Expected<std::set<std::string>> MountSystem();

// Loads a module from the initrd's /modules, after its dependencies. An absent one may be built in.
llvm::Error LoadModule(const std::string& name);

// Mounts the first disk, read-only, at kImageFiles.
llvm::Error MountImage();

enum class Transport { kSerial, kVsock };
// It waits until the host is connected.
llvm::Expected<UniqueFd> OpenPort(Transport transport, int port);

// Guests from one snapshot start with the same random generator state and the same time.
llvm::Error Reseed(const std::string& entropy);
llvm::Error SetClock(int64_t nanoseconds);

}  // namespace cordon::guest
