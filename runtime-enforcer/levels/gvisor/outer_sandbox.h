// The outer sandbox, in which runsc runs. It holds runsc, its bundle, and in one folder the view
// that the workload would have at level `namespace`, with all its covers. So the host's kernel
// enforces the mounts beneath gVisor, and a compromised gVisor finds no more than the workload
// would.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/levels/gvisor/runsc.h"
#include "runtime-enforcer/sandbox/host.h"
#include "runtime-enforcer/sandbox/launch_spec.h"
#include "runtime-enforcer/sandbox/mount_table.h"

namespace cordon::enforcer::gvisor {

// In the outer sandbox: where the monitor listens for init, if it has to.
inline constexpr const char* kListenerPath = "/run/channel";
inline constexpr const char* kLogPath = "/run/log";  // The log of runsc's errors.

// Both settings are passed to runsc, so that the record does not depend on its defaults. It fails
// rather than fall back to another.
inline constexpr const char* kPlatform = "systrap";
// With directfs, gVisor's kernel would change files itself, from a mount namespace of its own.
// Linux refuses to remove or rename a mount point only in the caller's namespace, so no cover would
// hold.
inline constexpr const char* kDirectfs = "false";

inline constexpr const char* kSharedMemory = "/dev/shm";

struct OuterSandboxOptions {
  Runsc runsc;
  std::string hostname;
  // Sockets then come from the host's kernel, in the run's own network namespace, and not from
  // gVisor.
  bool uses_gateway = false;
  bool has_terminal = false;
  bool opens_sockets = false;      // Any Unix socket of the host that the view shows.
  std::optional<uint64_t> memory;  // In bytes, as the workload is to see it.
};

// Whether a tmpfs of gVisor's own stands in for the view's at kSharedMemory.
bool HasOwnSharedMemory(const std::vector<MountStep>& view);

// Fills in what `launch` needs to start runsc on `view`.
llvm::Error BuildOuterSandbox(std::vector<MountStep> view, const OuterSandboxOptions& options,
                              const Host& host, const MountTable& table, LaunchSpec& launch);

}  // namespace cordon::enforcer::gvisor
