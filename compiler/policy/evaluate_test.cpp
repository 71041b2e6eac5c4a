// The evaluator defines the language, so what it should give is written out here as literals.
#include "compiler/policy/evaluate.h"

#include "compiler/policy/filter_spec.h"
#include "support/testing/catch.h"

namespace cordon {
namespace {

constexpr uint32_t kAmd64 = 0xc000003e;
constexpr uint32_t kArm64 = 0xc00000b7;
constexpr uint32_t kI386 = 0x40000003;

constexpr uint32_t kAllowed = 0x7fff0000;
constexpr uint32_t kEperm = 0x00050001;
constexpr uint32_t kEnosys = 0x00050026;
constexpr uint32_t kKilled = 0x80000000;

Value Named(const std::string& name) { return {0, {name}}; }

Condition Test(Operand operand, Comparison comparison, std::vector<Value> values) {
  return {Condition::Kind::kTest, std::move(operand), comparison, std::move(values)};
}

SyscallRule Rule(const std::string& syscall, Verdict verdict,
                 const std::optional<Condition>& condition = {}) {
  return {syscall, verdict, condition ? std::make_shared<Condition>(*condition) : nullptr};
}

FilterSpec Spec(Action fallback, std::vector<SyscallRule> rules) {
  return {Arch::kX86_64, FilterMode::kStandalone, {{{fallback}}, std::move(rules)}};
}

uint32_t Call(const FilterSpec& spec, uint32_t number, std::array<uint64_t, 6> args = {}) {
  return ExpectedReturn(spec, {spec.arch == Arch::kX86_64 ? kAmd64 : kArm64, number, args});
}

TEST_CASE("under default deny, clone3 and newer numbers get ENOSYS") {
  const FilterSpec deny = Spec(Action::kDeny, {});
  CHECK(Call(deny, 435) == kEnosys);
  CHECK(Call(deny, 471) == kEperm);
  CHECK(Call(deny, 472) == kEnosys);
  CHECK(Call(deny, 0x3fffffff) == kEnosys);
  CHECK(Call(Spec(Action::kDeny, {Rule("clone3", {})}), 435) == kEperm);
  CHECK(Call(Spec(Action::kKill, {}), 472) == kKilled);
  CHECK(Call(Spec(Action::kAllow, {}), 472) == kAllowed);
}

TEST_CASE("junk above an argument's width neither evades a deny nor fails an allow") {
  const FilterSpec spec =
      Spec(Action::kDeny,
           {Rule("ioctl", {Action::kAllow}),
            Rule("ioctl", {}, Test({"request"}, Comparison::kEq, {Named("TIOCSTI")})),
            Rule("socket", {Action::kAllow}, Test({"", 0}, Comparison::kEq, {Named("AF_UNIX")})),
            Rule("chmod", {Action::kAllow}, Test({"mode"}, Comparison::kEq, {{0644}})),
            Rule("openat", {Action::kAllow}, Test({"dirfd"}, Comparison::kEq, {Named("AT_FDCWD")})),
            Rule("dup", {Action::kAllow}, Test({"", 0, ArgWidth::k64}, Comparison::kEq, {{1}}))});
  CHECK(Call(spec, 16, {0, 0x100005412}) == kEperm);
  CHECK(Call(spec, 16, {0, 0x5413}) == kAllowed);
  CHECK(Call(spec, 41, {0xffffffff00000001}) == kAllowed);
  CHECK(Call(spec, 41, {0x100000002}) == kEperm);
  CHECK(Call(spec, 90, {0, 0x10000 | 0644}) == kAllowed);
  CHECK(Call(spec, 257, {0xffffff9c}) == kAllowed);
  CHECK(Call(spec, 257, {0xffffffffffffff9c}) == kAllowed);
  CHECK(Call(spec, 32, {1}) == kAllowed);
  CHECK(Call(spec, 32, {0x100000001}) == kEperm);
}

TEST_CASE("an x32 number or a foreign architecture kills, whatever the policy allows") {
  const FilterSpec spec = Spec(Action::kAllow, {});
  CHECK(Call(spec, 0x40000000) == kKilled);
  CHECK(Call(spec, 0xffffffff) == kKilled);
  CHECK(ExpectedReturn(spec, {kI386, 20}) == kKilled);
  CHECK(ExpectedReturn(spec, {kArm64, 20}) == kKilled);
}

TEST_CASE("64-bit comparisons are unsigned and right on both sides of 2^32") {
  const uint64_t sizes[] = {5,           0xffffffff,  0x100000003, 0x100000004,
                            0x100000005, 0x200000000, ~uint64_t{0}};
  const std::pair<Comparison, std::string> rows[] = {
      {Comparison::kLt, "yyy----"}, {Comparison::kLe, "yyyy---"}, {Comparison::kGt, "----yyy"},
      {Comparison::kGe, "---yyyy"}, {Comparison::kEq, "---y---"}, {Comparison::kNe, "yyy-yyy"}};
  for (const auto& [comparison, expected] : rows) {
    const FilterSpec spec =
        Spec(Action::kDeny,
             {Rule("ftruncate", {Action::kAllow}, Test({"length"}, comparison, {{0x100000004}}))});
    std::string allowed;
    for (const uint64_t size : sizes) allowed += Call(spec, 77, {0, size}) == kAllowed ? "y" : "-";
    CHECK(allowed == expected);
  }
}

TEST_CASE("masks, lists, and, or and not") {
  const Condition raw = Test({"type", 0, {}, Value{0xf}}, Comparison::kEq, {Named("SOCK_RAW")});
  const Condition local = Test({"domain"}, Comparison::kIn, {Named("AF_UNIX"), Named("AF_INET")});
  const Condition cooked{.kind = Condition::Kind::kNot, .children = {raw}};
  const Condition both{.kind = Condition::Kind::kAnd, .children = {local, cooked}};
  const Condition either{.kind = Condition::Kind::kOr,
                         .children = {both, Test({"protocol"}, Comparison::kEq, {{9}})}};
  const FilterSpec spec = Spec(Action::kDeny, {Rule("socket", {Action::kAllow}, either)});
  CHECK(Call(spec, 41, {2, 1}) == kAllowed);
  CHECK(Call(spec, 41, {2, 0x80003}) == kEperm);
  CHECK(Call(spec, 41, {10, 1}) == kEperm);
  CHECK(Call(spec, 41, {10, 3, 9}) == kAllowed);
}

TEST_CASE("names and constants resolve for the architecture") {
  FilterSpec spec =
      Spec(Action::kAllow,
           {Rule("open", {}), Rule("clone", {}, Test({"tls"}, Comparison::kNe, {{0}})),
            Rule("openat", {}, Test({"flags"}, Comparison::kEq, {Named("O_DIRECTORY")}))});
  CHECK(Call(spec, 2) == kEperm);
  CHECK(Call(spec, 56, {0, 0, 0, 0, 1}) == kEperm);
  CHECK(Call(spec, 257, {0, 0, 0x10000}) == kEperm);
  spec.arch = Arch::kAarch64;
  CHECK(Call(spec, 2) == kAllowed);
  CHECK(Call(spec, 220, {0, 0, 0, 0, 1}) == kAllowed);
  CHECK(Call(spec, 220, {0, 0, 0, 1, 0}) == kEperm);
  CHECK(Call(spec, 56, {0, 0, 0x4000}) == kEperm);
}

TEST_CASE("the strictest rule wins in either order, and each mode has its return value") {
  struct Row {
    Action action;
    std::array<uint32_t, 3> by_mode;
  };
  const Row rows[] = {{Action::kAllow, {kAllowed, kAllowed, kAllowed}},
                      {Action::kLog, {0x7ffc0000, 0x7ff00000, 0x7fc00000}},
                      {Action::kTrace, {0x7ff00000, 0x7ff00000, 0x7fc00000}},
                      {Action::kAsk, {kEperm, 0x7ff00000, 0x7fc00000}},
                      {Action::kDeny, {kEperm, 0x7ff00000, 0x7fc00000}},
                      {Action::kTrap, {0x00030000, 0x00030000, 0x00030000}},
                      {Action::kKillThread, {0, 0, 0}},
                      {Action::kKill, {kKilled, 0x7ff00000, 0x7fc00000}}};
  Action milder = Action::kAllow;
  for (const auto& [action, by_mode] : rows) {
    CAPTURE(ActionName(action));
    FilterSpec spec = Spec(Action::kDeny, {Rule("read", {milder}), Rule("read", {action}),
                                           Rule("write", {action}), Rule("write", {milder})});
    CHECK(Decide(spec, {kAmd64, 0}).verdict.action == action);
    CHECK(Decide(spec, {kAmd64, 1}).verdict.action == action);
    for (size_t mode = 0; mode < by_mode.size(); ++mode) {
      spec.mode = static_cast<FilterMode>(mode);
      CHECK(Call(spec, 0) == by_mode[mode]);
    }
    milder = action;
  }
  CHECK(ReturnValue({Action::kDeny, ENOSYS, true}, FilterMode::kTraced) == kEnosys);
}

TEST_CASE("a child's errno beats its parent's") {
  SyscallRule parent = Rule("mount", {Action::kDeny, EACCES});
  parent.origin.policy = 1;
  const SyscallRule child = Rule("mount", {Action::kDeny, ENOSYS});
  CHECK(Call(Spec(Action::kAllow, {parent, child}), 165) == kEnosys);
  CHECK(Call(Spec(Action::kAllow, {child, parent}), 165) == kEnosys);
}

TEST_CASE("a guard applies only to a call that the policy lets run") {
  FilterSpec spec = Spec(Action::kDeny, {Rule("read", {Action::kAllow})});
  spec.guards = {Rule("read", {Action::kDeny, EACCES}), Rule("read", {Action::kKill}),
                 Rule("write", {Action::kAllow})};
  CHECK(Call(spec, 0) == 0x0005000d);
  CHECK(Call(spec, 1) == kEperm);
}

TEST_CASE("a denied capability is not granted") {
  Policy policy;
  policy.capabilities = {{"kill", false}, {"chown"}, {"kill"}, {"bpf"}};
  CHECK(GrantedCapabilities(policy) == 0x8000000001);
}

}  // namespace
}  // namespace cordon
