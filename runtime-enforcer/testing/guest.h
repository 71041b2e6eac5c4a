// For hidden test cases that change the machine, and so run only under tools/guest.
#pragma once

#include <cstdlib>
#include <string>

#include "support/testing/catch.h"
#include "support/testing/process.h"

namespace cordon::testing {

// "v2", "v1" or "systemd". Anywhere else it fails the case.
inline std::string GuestMode() {
  const char* const mode = std::getenv("CORDON_GUEST");
  if (mode == nullptr) FAIL("this case may only run under tools/guest");
  return mode;
}

// Runs a script in /sys/fs/cgroup, and returns its output.
inline std::string AsGuestRoot(const std::string& script) {
  GuestMode();
  const ProcessResult result = Run({"sh", "-ec", "cd /sys/fs/cgroup; " + script});
  INFO(script << ": " << result.err);
  REQUIRE(result.status == 0);
  return result.out;
}

}  // namespace cordon::testing
