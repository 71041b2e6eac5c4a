#include "runtime-enforcer/services/control/writable_trees.h"

#include <cstdlib>

#include "runtime-enforcer/admission/admission.h"
#include "support/child_process.h"
#include "support/scope_exit.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::enforcer {
namespace {

using namespace cordon::testing;

// The workload can write "w", which holds the store, and can read "r".
struct Mounted {
  Mounted() {
    for (const char* const file : {"w/tool", "w/store/tool", "r/tool", "w2/tool"})
      scratch.Write(file, "");
    REQUIRE(::symlink("../r", (scratch / "w/out").c_str()) == 0);
    REQUIRE(::symlink("../w/tool", (scratch / "r/in").c_str()) == 0);
    const auto mount = [&](MountKind kind, const std::string& name, uint32_t line) {
      return Mount{.kind = kind,
                   .source = {.rest = (scratch / name).substr(1)},
                   .origin = {"p.cordon", line}};
    };
    const Policy policy;
    const OperatorConfig config;
    const AdmissionRequest asked;
    const Job job{policy, Isolation::kNamespace, {}, {}, scratch / "w/store", config, asked};
    trees = Must(WritableTrees::Find(
        job, {mount(MountKind::kRead, "r", 1), mount(MountKind::kWrite, "w", 2)}));
  }

  Scratch scratch;
  WritableTrees trees;
};

TEST_CASE_METHOD(Mounted, "a path is writable if any step on the way to it is") {
  for (const char* const path : {"w/tool", "w/not-yet", "w/out/tool", "r/in", "r/../w/tool"}) {
    CAPTURE(path);
    const Origin* const rule = trees.Reaching(scratch / path);
    REQUIRE(rule != nullptr);
    CHECK(rule->line == 2);
  }
  for (const char* const path : {"r/tool", "w2/tool", "w/store/tool"}) {
    CAPTURE(path);
    CHECK(trees.Reaching(scratch / path) == nullptr);
  }
}

TEST_CASE_METHOD(Mounted,
                 "an operator's command loses the writable folders of PATH, and may name none") {
  const ScopeExit restore([path = OwnVariables()["PATH"]] { ::setenv("PATH", path.c_str(), 1); });
  ::setenv("PATH", (scratch / "w:.:" + scratch / "r").c_str(), 1);
  const auto guard = [&](const std::string& command) { return trees.GuardCommand("it", command); };
  CHECK(Must(guard("tool -x")) == "export PATH='" + scratch / "r'; tool -x");
  CHECK_THAT(ErrorText(guard("tool --rules='" + scratch / "w/rules'")),
             Has("p.cordon:2 lets the workload change"));
  CHECK_THAT(ErrorText(guard("true|in")), Has("uses '" + scratch / "r/in'"));
  CHECK_THAT(ErrorText(guard("./tool")), Has("needs its absolute path"));
}

}  // namespace
}  // namespace cordon::enforcer
