#include "runtime-enforcer/monitor/observe/routine.h"

#include <algorithm>

#include "compiler/check/load.h"
#include "compiler/policy/sensitive_paths.h"
#include "support/testing/catch.h"

namespace cordon::enforcer {
namespace {

TEST_CASE("all that std.secrets hides counts as a credential") {
  const LoadedPolicy loaded = LoadPolicyText("p.cordon", "policy p extends std.secrets {}");
  const std::vector<Cover> covers = loaded.policy.value_or(Policy()).covers;
  REQUIRE(covers.size() > 40);
  for (const Cover& cover : covers) {
    std::string path =
        (cover.pattern.base == Path::Base::kHome ? "/home/u/" : "/") + cover.pattern.rest;
    std::ranges::replace(path, '*', 'x');
    if (const size_t set = path.find('['); set != std::string::npos)
      path.replace(set, path.find(']') - set + 1, path.substr(set + 1, 1));
    CAPTURE(path);
    CHECK(IsCredential(path));
  }
  CHECK_FALSE(IsCredential("/w/.env.example"));
}

}  // namespace
}  // namespace cordon::enforcer
