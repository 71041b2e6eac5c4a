// The plan that a virtual machine's init applies, and the archive that carries that init to the
// kernel.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/plan.h"
#include "support/error.h"

namespace cordon {

struct GuestPlan {
  Policy policy;  // Only what a guest enforces: no sources, ceilings, hosts, secrets or alerts.
  FilterSpec filter_spec;
  BpfProgram filter;
  // For a standalone guest: the indices of the mounts whose files are on the disks after the root
  // image.
  std::vector<uint32_t> disks;
};

// For a guest whose files `cordon run` serves.
GuestPlan HostedPlan(const Policy& policy, const Plan& plan);
// For a guest that boots by itself. Its image replaces the standard library's system files, as a
// `root` does, and each other `read`, `write` and `overlay` is a disk.
GuestPlan StandalonePlan(const Policy& policy, const Plan& plan);

// The result names the version of Cordon, and only that version's init can read it.
std::string PackGuestPlan(const GuestPlan& plan);
llvm::Expected<GuestPlan> UnpackGuestPlan(std::string_view bytes);

struct CpioFile {
  std::string name;  // In the archive's root.
  uint32_t mode = 0644;
  std::string bytes;
};

// In the format `newc`. The kernel reads such archives one after another, each at a multiple of 4.
std::string Cpio(std::span<const CpioFile> files);

}  // namespace cordon
