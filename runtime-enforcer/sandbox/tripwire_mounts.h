// Init's part of the tripwire: it mounts the FUSE file system, and hands the device to the monitor,
// which serves it. Only TryTripwire allocates.
#pragma once

#include "runtime-enforcer/sandbox/launch_spec.h"
#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

inline constexpr const char* kFuseDevice = "/dev/fuse";

// The host's id of a thread in that pid namespace, or -1.
pid_t HostIdOf(int pid_namespace, pid_t thread);

// Whether this host lets the caller lay a tripwire. The error says what is missing.
llvm::Error TryTripwire();

class TripwireMounts {
 public:
  explicit TripwireMounts(const TripwireSpec& spec) : spec_(spec) {}

  bool Has(size_t step) const { return step < spec_.serves.size() && spec_.serves[step]; }

  UniqueFd MakeRoot() const;
  // Must be called before /proc is mounted in `root`.
  bool FindNodes(int root);
  UniqueFd NodeOf(size_t step) const;

 private:
  const TripwireSpec& spec_;
  UniqueFd nodes_;
};

}  // namespace cordon::enforcer
