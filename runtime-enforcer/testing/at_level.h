// Sets a Site up for one isolation level, with a policy that every level from `process` up accepts.
#pragma once

#include "runtime-enforcer/testing/needs_runsc.h"
#include "runtime-enforcer/testing/prepared_guest.h"

namespace cordon::testing {

// Writes p.cordon, whose workload starts in the writable folder `w`. Returns the flags for its
// runs.
inline Words AtLevel(Site& site, const std::string& level, const std::string& body = "",
                     const std::string& parents = "std.base") {
  site.Write("w/.keep", "");
  site.Write("p.cordon", "policy p extends " + parents + " {\n" + body + "\nisolation " + level +
                             "\nworkdir \"w\"\nmounts { write \"w\" }\n}\n");
  if (level == "microvm") {
    site.options.env["CORDON_VM_DIR"] = PreparedGuest();
    site.options.env["CORDON_VMM"] = "qemu-tcg";
  }
  return {"--accept-missing", "kvm,pid-namespace,mount-namespace"};
}

}  // namespace cordon::testing

#define CORDON_NEEDS_LEVEL(level)                                                           \
  CAPTURE(level);                                                                           \
  if ((level) == "gvisor") CORDON_NEEDS_RUNSC;                                              \
  if ((level) == "microvm" && (!IsOnPath("qemu-system-x86_64") || PreparedGuest().empty())) \
  CORDON_SKIP("it needs qemu-system-x86_64, and apt to prepare a guest")
