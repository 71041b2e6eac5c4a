#include "compiler/targets/lower.h"

#include <set>

#include "compiler/check/load.h"
#include "compiler/targets/cgroup.h"
#include "support/testing/catch.h"

namespace cordon {
namespace {

using testing::Must;

Policy Load(const std::string& body) {
  LoadedPolicy loaded = LoadPolicyText("p.cordon", "policy p { " + body + " }");
  INFO(loaded.diagnostics);
  REQUIRE(loaded.policy);
  return std::move(*loaded.policy);
}

Plan Lowered(const std::string& body, Arch arch = Arch::kX86_64,
             Isolation isolation = Isolation::kNamespace) {
  const Policy policy = Load(body);
  return Must(Lower(policy, isolation, {arch, FilterMode::kTraced, policy.syscalls}));
}

std::string Flat(const std::vector<CgroupSetting>& settings) {
  std::string text;
  for (const auto& [file, value] : settings) text.append(file).append("=").append(value) += ";";
  return text;
}

TEST_CASE("a plan lists the syscalls that its architecture lacks") {
  const std::string body = "syscalls { allow read, open, socketcall; deny open if flags == 1 }";
  CHECK(Lowered(body).skipped_syscalls == std::vector<std::string>{"socketcall"});
  CHECK(Lowered(body, Arch::kAarch64).skipped_syscalls ==
        std::vector<std::string>{"open", "socketcall"});
}

TEST_CASE("plans that differ in anything have different digests") {
  std::set<std::string> digests = {PlanDigest(Lowered("", Arch::kAarch64)),
                                   PlanDigest(Lowered("", Arch::kX86_64, Isolation::kProcess))};
  for (const std::string body : {
           "",
           "syscalls { allow read }",
           "syscalls { deny read with EIO }",  // The filter is the same: a monitor gives the errno.
           "syscalls { deny read with EBADF }",
           "capabilities { allow kill }",
           R"(workdir "/a")",
           R"(mounts { read "/a" at "/bc" })",
           R"(mounts { read "/a" at "/bc" optional })",
           R"(mounts { hide "/a" })",
           R"(network { allow "example.com:1" })",
           R"(network { allow "example.com:1" { GET "/" } })",
           R"(network { allow "example.com:1" { fetch "/" } })",
           R"(network { allow "example.com:1" until read "/" })",
           R"(network { allow "example.com:1" upload 1B })",
           R"(network { allow "example.com:1" rate 1 per 1s })",
           R"(network { secret A for "example.com" query "a" })",
           R"(network { secret A for "example.com" sigv4 })",
           "mcp {}",
           "resources { time 1s }",
           "resources { time 2s }",
           "env { pass A }",
           R"(env { set A = "" })",
       }) {
    CAPTURE(body);
    const std::string digest = PlanDigest(Lowered(body));
    CHECK(digest == PlanDigest(Lowered(body)));
    CHECK(digests.insert(digest).second);
  }
}

TEST_CASE("a plan with only the first network rules keeps its digest") {
  const HostPattern host{.host = "example.com"};
  Plan plan;
  plan.network = {
      {{Action::kAsk, host, true, {{{Action::kDeny, "GET", "/a", {"p", 2}}}}, {"p", 1}}},
      {{"KEY", {host}, "X-Key", {"p", 3}}}};
  CHECK(PlanDigest(plan) == "3e4f77bbe0dc65451da571f0c8cc0da262fa3feae4eb393ea621bfb47e111327");
}

TEST_CASE("limits become cgroup settings, and the memory limit covers swap") {
  const CgroupSettings settings =
      Must(CgroupSettingsFor(Load("resources { memory 1MiB; cpu 1.5; pids 7 }").limits));
  CHECK(Flat(settings.v2) ==
        "cpu.max=150000 100000;memory.max=1048576;memory.swap.max=0;pids.max=7;");
  CHECK(Flat(settings.v1) ==
        "cpu.cfs_period_us=100000;cpu.cfs_quota_us=150000;memory.limit_in_bytes=1048576;"
        "memory.memsw.limit_in_bytes=1048576;pids.max=7;");
  CHECK(Must(CgroupSettingsFor({})).v2.empty());
}

TEST_CASE("a CPU quota stays within what the scheduler takes") {
  CHECK(Flat(Must(CgroupSettingsFor({.cpu = {{10}}})).v2) == "cpu.max=1000 100000;");
  CHECK(Flat(Must(CgroupSettingsFor({.cpu = {{9}}})).v2) == "cpu.max=9000 1000000;");
  CHECK_THAT(testing::ErrorText(CgroupSettingsFor({.cpu = {{uint64_t{1} << 60}}})),
             testing::Has("a cgroup takes 'cpu' from 0.001"));
}

}  // namespace
}  // namespace cordon
