// The sandbox in which runsc itself runs. It holds runsc, its bundle, and in one folder the view
// that the workload would have at level `namespace`, with all its covers. So the host's kernel
// enforces the mounts beneath gVisor, and a broken gVisor finds no more than the workload would.
#pragma once

#include <string>
#include <vector>

#include "runtime-enforcer/launch/host.h"
#include "runtime-enforcer/launch/launch_spec.h"
#include "runtime-enforcer/launch/mount_table.h"

namespace cordon::enforcer::gvisor {

// In the frame: where the monitor listens for init, if it has to.
inline constexpr const char* kListenerPath = "/run/channel";
inline constexpr const char* kLogPath = "/run/log";  // Of runsc's errors.

struct FrameOptions {
  std::string runsc;
  std::string hostname;
  // Sockets are the host kernel's, in the run's own network namespace, and not gVisor's.
  bool uses_gateway = false;
  bool has_terminal = false;
  bool opens_sockets = false;  // Any Unix socket of the host that the view shows.
};

// Fills in what `launch` needs to start runsc on `view`.
llvm::Error BuildFrame(std::vector<MountStep> view, const FrameOptions& options, const Host& host,
                       const MountTable& table, LaunchSpec& launch);

}  // namespace cordon::enforcer::gvisor
