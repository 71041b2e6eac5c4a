// One virtual machine as plain data, and its configuration for each VMM. The targets `firecracker`
// and `qemu` and the level `microvm` all start from DescribeVm, so they run the same machine.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"

namespace cordon {

inline constexpr uint64_t kMaxFirecrackerCpus = 32;
// With an `io` limit, the guest splits larger requests, which Firecracker's rate limiter would not
// limit correctly.
inline constexpr uint64_t kLimitedDiskRequestKib = 64;

struct VmDisk {
  std::string id;
  std::string path;
  bool read_only = true;
};

struct VmSpec {
  uint64_t cpus = 1;
  uint64_t memory_mib = 0;
  std::string boot_line;  // Each VMM adds the options by which the guest stops it.
  std::string kernel;     // Paths are as the VMM sees them.
  std::string initrd;
  std::vector<VmDisk> disks;  // vda, vdb and so on.
  uint64_t disk_rate = 0;     // In bytes a second, for each disk. 0 is unbounded.
  std::string channel;        // For Firecracker: the guest's port N leads to the socket CHANNEL_N.
  std::string tap;            // Empty for a machine without a network card.
  std::string mac;
  uint64_t bandwidth = 0;      // In bytes a second, for each direction. 0 is unbounded.
  bool tracks_writes = false;  // For Firecracker: a snapshot can leave out the unwritten pages.
};

// The machine's size and rates. The caller adds its files and devices.
VmSpec DescribeVm(const VmSettings& vm, const Limits& limits);

// The limits that the host's cgroup puts on the VMM's process, whatever the guest's kernel does.
Limits MonitorLimits(const VmSpec& spec, const Limits& limits);

// The text of the file that `firecracker --config-file` reads.
std::string FirecrackerConfig(const VmSpec& spec);

// What follows `qemu-system-x86_64`, without -accel and -cpu, a channel or a network card. The
// console is standard output.
std::vector<std::string> QemuArguments(const VmSpec& spec);

}  // namespace cordon
