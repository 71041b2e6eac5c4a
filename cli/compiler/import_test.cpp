#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using testing::Has;
using testing::ProcessResult;
using testing::RunCordon;

TEST_CASE("import prints a policy that compiles, and its warnings apart from it") {
  const testing::Scratch scratch;
  const std::string profile = scratch.Write("2 profile.json", R"({
    "defaultAction": "SCMP_ACT_ALLOW", "flags": ["SECCOMP_FILTER_FLAG_LOG"],
    "syscalls": [{"names": ["bpf"], "action": "SCMP_ACT_ERRNO", "includes": {"caps": ["CAP_BPF"]}}]
  })");
  const ProcessResult imported = RunCordon({"import", "--cap-add", "SYSLOG,BPF", profile});
  REQUIRE(imported.status == 0);
  CHECK_THAT(imported.out, Has("policy imported-2-profile {") && Has("deny bpf\n"));
  CHECK_THAT(imported.err, Has("warning: 'SECCOMP_FILTER_FLAG_LOG' is dropped"));
  CHECK(RunCordon({"compile", scratch.Write("p.cordon", imported.out), "--target", "bpf", "-o",
                   scratch / "out"})
            .status == 0);

  const ProcessResult refused = RunCordon({"import", "--cap-add", "SYS_ADMN", profile});
  CHECK(refused.status == 2);
  CHECK(refused.out.empty());
  CHECK_THAT(refused.err, Has("did you mean 'sys_admin'?"));
}

}  // namespace
}  // namespace cordon
