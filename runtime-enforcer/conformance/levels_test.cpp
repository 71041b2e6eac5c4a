// The levels that need no virtual machine.
#include "runtime-enforcer/conformance/suite.h"
#include "runtime-enforcer/testing/needs_runsc.h"

namespace cordon::testing::conformance {
namespace {

TEST_CASE("level gvisor conforms") {
  CORDON_NEEDS_RUNSC;
  Check({.name = "level `gvisor`", .level = "gvisor", .seconds = 2});
}

TEST_CASE("level namespace conforms") {
  Check({.name = "level `namespace`", .level = "namespace"});
}

TEST_CASE("level process conforms") {
  Check({.name = "level `process`",
         .level = "process",
         .flags = {"--accept-missing", "pid-namespace"},  // Only below Landlock ABI 6.
         .lacks = {Probe::kConnection}});
}

}  // namespace
}  // namespace cordon::testing::conformance
