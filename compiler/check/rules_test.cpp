// What accepted text means: conditions, inheritance, units and params.
#include "compiler/check/load.h"
#include "compiler/policy/evaluate.h"
#include "compiler/policy/policy_json.h"
#include "support/testing/catch.h"

namespace cordon {
namespace {

using testing::Has;

Policy Accepted(const std::string& text, const LoadOptions& options = {}) {
  const LoadedPolicy loaded = LoadPolicyText("p.cordon", text, options);
  INFO(loaded.diagnostics);
  REQUIRE(loaded.policy);
  return *loaded.policy;
}

Verdict VerdictOf(const Policy& policy, std::string_view syscall, std::array<uint64_t, 6> args = {},
                  Arch arch = Arch::kX86_64) {
  return Decide(policy.syscalls, arch, {AuditArch(arch), *SyscallNumber(arch, syscall), args})
      .verdict;
}

TEST_CASE("conditions group, compare and wrap as the manual says") {
  struct Case {
    std::string syscall;
    std::string condition;
    std::array<uint64_t, 6> holds;
    std::array<uint64_t, 6> fails;
  };
  constexpr uint64_t kHigh = uint64_t{1} << 32;
  for (const Case& test : std::vector<Case>{
           {"socket", "domain == AF_INET", {kHigh | 2}, {1}},
           {"socket", "arg0:64 == AF_INET", {2}, {kHigh | 2}},
           {"mmap", "arg0:32 == 1", {kHigh | 1}, {2}},
           {"mmap", "arg0 == 1", {1}, {kHigh | 1}},
           {"socket", "type & 0xf == SOCK_RAW", {0, 0x803}, {0, 0x801}},
           {"socket", "arg0 == 1 or arg0 == 2 and arg1 == 3", {1, 0}, {2, 0}},
           {"socket", "(arg0 == 1 or arg0 == 2) and arg1 == 3", {2, 3}, {1, 0}},
           {"socket", "not arg0 == 1 and arg1 == 3", {2, 3}, {1, 0}},
           {"socket", "not not arg0 == 1", {1}, {2}},
           {"socket", "not not not arg0 == 1", {2}, {1}},
           {"socket", "arg0 in (\n1,\n2 | 4\n) or\narg0 == 0b1001", {6}, {2}},
           {"socket", "arg0 != 0o17", {17}, {15}},
           {"socket", "arg0 < 5", {4}, {5}},
           {"socket", "arg0 <= 5", {5}, {6}},
           {"socket", "arg0 > 5", {0xffffffff}, {5}},
           {"socket", "arg0 >= 5", {5}, {4}},
           {"socket", "arg0 == -1", {0xffffffff}, {1}},
           {"mmap", "arg0 == -1", {~uint64_t{0}}, {0xffffffff}},
           {"openat", "arg0 == AT_FDCWD", {0xffffff9c}, {100}},
           {"openat", "flags & (O_WRONLY | O_RDWR) != 0", {0, 0, 2}, {0, 0, 0x40}},
       }) {
    CAPTURE(test.condition);
    const auto check = [&](const std::string& condition) {
      Policy policy =
          Accepted("policy p { syscalls { allow " + test.syscall + " if " + condition + " } }");
      CHECK(VerdictOf(policy, test.syscall, test.holds).action == Action::kAllow);
      CHECK(VerdictOf(policy, test.syscall, test.fails).action == Action::kDeny);
      return policy;
    };
    // policy.json prints a condition in the language, and it must mean the same.
    const std::string json = PolicyJson(check(test.condition));
    const size_t start = json.find("\"if\":\"") + 6;
    check(json.substr(start, json.find('"', start) - start));
  }
}

TEST_CASE("an argument's name follows it to another place on another architecture") {
  const Policy policy = Accepted("policy p { syscalls { allow clone if tls == 7 } }");
  CHECK(VerdictOf(policy, "clone", {0, 0, 0, 0, 7}).action == Action::kAllow);
  CHECK(VerdictOf(policy, "clone", {0, 0, 0, 0, 7}, Arch::kAarch64).action == Action::kDeny);
  CHECK(VerdictOf(policy, "clone", {0, 0, 0, 7}, Arch::kAarch64).action == Action::kAllow);
}

TEST_CASE("a policy that says nothing grants nothing") {
  const Policy policy = Accepted("policy p {}");
  CHECK(policy.isolation.value == Isolation::kMicrovm);
  CHECK(VerdictOf(policy, "read").action == Action::kDeny);
  CHECK((policy.mounts.empty() && policy.env.empty() && policy.network.hosts.empty()));
  CHECK(GrantedCapabilities(policy) == 0);
}

TEST_CASE("a child replaces values but cannot lift a deny, whatever the order of its parents") {
  const std::string parents = GENERATE("left, right", "right, left", "top, right, left");
  const Policy policy = Accepted(R"(
      policy top {
        syscalls { default log; deny mount with EACCES; deny chroot; allow read }
        resources { pids 1; files 1 }
        mounts { read "/a"; read "/b" }
        env { pass A, B }
      }
      policy left extends top { resources { pids 2; memory 1MB }; mounts { write "/a" } }
      policy right extends top { resources { memory 2MB }; env { set A = "x" } }
      main policy p extends )" + parents +
                                 R"( {
        syscalls { deny mount with ENOENT; allow chroot }
        resources { memory 3MB }
      })");
  CHECK(policy.lineage.size() == 4);
  CHECK(policy.lineage.back().name == "top");
  CHECK(policy.limits.pids->value == 2);
  CHECK(policy.limits.files->value == 1);
  CHECK(policy.limits.memory->value == 3'000'000);
  CHECK(VerdictOf(policy, "mount").error == ENOENT);
  CHECK(VerdictOf(policy, "chroot").action == Action::kDeny);
  CHECK(VerdictOf(policy, "write").action == Action::kLog);
  CHECK(policy.syscalls.rules.size() == 5);
  REQUIRE(policy.mounts.size() == 2);
  CHECK(policy.mounts[0].kind == MountKind::kWrite);
  REQUIRE(policy.env.size() == 2);
  CHECK(policy.env[0].value == "x");
}

TEST_CASE("units are exact") {
  const auto limits = [](const std::string& rule) {
    return Accepted("policy p { resources { " + rule + " } }").limits;
  };
  CHECK(limits("memory 1MB").memory->value == 1'000'000);
  CHECK(limits("memory 1MiB").memory->value == 1'048'576);
  CHECK(limits("memory 1.5GiB").memory->value == 1'610'612'736);
  CHECK(limits("memory 0.001TB").memory->value == 1'000'000'000);
  CHECK(limits("cpu 0.29").cpu->value == 290);
  CHECK(limits("time 250ms").time->value.count() == 250);
  CHECK(limits("time 1h30m").time->value.count() == 5'400'000);
}

TEST_CASE("a param is text, never syntax") {
  const std::string value = R"(/a*[b]"; write "/${p}\)";
  const Policy policy = Accepted(R"(param p; policy x { mounts { read "${p}"; hide "${p}/*" } })",
                                 {.set = {"p=" + value}});
  REQUIRE(policy.mounts.size() == 1);
  CHECK(policy.mounts[0].source.ToString() == value);
  CHECK(policy.covers.at(0).pattern.ToString() == R"(/a\*\[b\]"; write "/$\{p\}\\/*)");

  for (const char* const host : {"p=*", "p=*.example.com"}) {
    CHECK_THAT(LoadPolicyText("p.cordon", R"(param p; policy x { network { allow "${p}" } })",
                              {.set = {host}})
                   .diagnostics,
               Has("not a wildcard"));
  }
}

TEST_CASE("the flag --name picks a policy, before the main one") {
  const std::string text = "policy a {}\nmain policy b {}";
  CHECK(Accepted(text).name == "b");
  CHECK(Accepted(text, {.name = "a"}).name == "a");
  CHECK_THAT(LoadPolicyText("p.cordon", text, {.name = "c"}).diagnostics, Has("no policy 'c'"));
}

}  // namespace
}  // namespace cordon
