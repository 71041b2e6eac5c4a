// The levels that need no virtual machine.
#include "compiler/policy/kernel_abi.h"
#include "runtime-enforcer/testing/conformance/suite.h"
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

TEST_CASE("on aarch64, each way to a virtual machine says what to use instead") {
  if (kHostArch != Arch::kAarch64) CORDON_SKIP("this host is not aarch64");
  const Site site = Site::ForThisUser();
  site.Write("p.cordon", "policy p extends std.base {}");
  const auto cause = Has("needs an x86-64 host");
  const auto instead = Has("write `isolation namespace`");
  const ProcessResult run = site.Run({"echo", "ran"}, {"--accept-missing", "kvm"});
  CHECK(run.status == 125);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, Has("level microvm, which is the default") && cause && instead);
  CHECK_THAT(site.Cordon({"vm", "prepare"}).err, cause && instead);
  CHECK_THAT(site.Cordon({"doctor"}).out,
             cause && instead && !Has("vm prepare") && !Has("qemu-system"));
}

}  // namespace
}  // namespace cordon::testing::conformance
