// Skips a test of level `gvisor` on a host whose runsc Cordon would refuse.
#pragma once

#include "runtime-enforcer/testing/site.h"

namespace cordon::testing {

// The date in the version of the runsc on a Site's PATH, such as 20240729. 0 if there is none.
inline long RunscDate() {
  static const long date = std::stol(
      Site::ForThisUser().Script(R"(runsc --version | grep -Eom1 '[0-9]{8}\.' || echo 0)").out);
  return date;
}

}  // namespace cordon::testing

#define CORDON_NEEDS_RUNSC \
  if (RunscDate() < 20240729) CORDON_SKIP("runsc 20240729 or later is not in /usr/bin")
