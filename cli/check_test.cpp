#include "support/testing/catch.h"
#include "support/testing/process.h"
#include "support/testing/scratch.h"

namespace cordon {
namespace {

using namespace testing;

TEST_CASE("F1: check tells a good policy, a mistake and an unreadable file apart") {
  const Scratch scratch;
  scratch.Write("good.cordon", R"(param a; policy p extends std.base { mounts { read "${a}" } })");
  scratch.Write("dir/bad.cordon", "policy p {\n  mount { }\n}\n");
  const ProcessOptions here{.cwd = scratch.path()};

  const ProcessResult good = RunCordon({"check", "good.cordon"}, here);
  CHECK(good.status == 0);
  CHECK((good.out + good.err).empty());

  const ProcessResult bad = RunCordon({"check", "dir/bad.cordon", "good.cordon"}, here);
  CHECK(bad.status == 1);
  CHECK(bad.err ==
        "dir/bad.cordon:2:3: error: unknown statement 'mount' in a policy; did you mean 'mounts'?\n"
        "  mount { }\n"
        "  ^~~~~\n");

  const ProcessResult absent = RunCordon({"check", "absent.cordon", "dir/bad.cordon"}, here);
  CHECK(absent.status == 2);
  CHECK_THAT(absent.err, Has("'absent.cordon'") && Has("dir/bad.cordon:2:3"));
  CHECK(RunCordon({"check", "good.cordon", "--set", "b=1"}, here).status == 2);
}

TEST_CASE("check --format json prints one object") {
  const Scratch scratch;
  scratch.Write("p.cordon", "policy p { syscalls { allow opnat } }");
  const ProcessResult result =
      RunCordon({"check", "p.cordon", "--format", "json"}, {.cwd = scratch.path()});
  CHECK(result.status == 1);
  CHECK(result.err.empty());
  CHECK(result.out ==
        R"({"ok":false,"diagnostics":[{"file":"p.cordon","line":1,"column":29,"severity":"error",)"
        R"("code":"unknown-syscall","message":"unknown syscall 'opnat'; did you mean 'openat'?",)"
        R"("suggestion":"openat"}]})"
        "\n");
}

}  // namespace
}  // namespace cordon
