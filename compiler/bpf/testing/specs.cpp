#include "compiler/bpf/testing/specs.h"

#include <map>
#include <random>
#include <stdexcept>

#include "compiler/analysis/rule_diagram.h"
#include "compiler/bpf/interpret.h"
#include "compiler/check/load.h"

namespace cordon::testing {
namespace {

constexpr uint64_t kHigh = uint64_t{1} << 32;

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  FilterSpec Spec() {
    FilterSpec spec{Pick(kArchs), static_cast<FilterMode>(Below(3))};
    spec.rules.fallback.value = Below(2) == 0 ? Verdict{} : AnyVerdict();
    for (size_t left = Below(9); left > 0; --left) AddStatement(spec.rules.rules);
    for (size_t left = Below(3); left > 0; --left) AddStatement(spec.guards);
    for (size_t left = Below(4) == 0 ? Below(200) : Below(10); left > 0; --left) {
      spec.rules.rules.push_back({std::string(Pick(SyscallNames())),
                                  Below(4) == 0 ? AnyVerdict() : Verdict{Action::kAllow}});
    }
    return spec;
  }

 private:
  size_t Below(size_t bound) { return random_() % bound; }

  template <typename List>
  typename List::value_type Pick(const List& list) {
    return list[Below(list.size())];
  }

  Verdict AnyVerdict() {
    return {Below(3) == 0 ? Action::kAllow : static_cast<Action>(Below(8)),
            static_cast<uint16_t>(1 + Below(3)), Below(2) == 0};
  }

  Value AnyValue() {
    static constexpr std::array<uint64_t, 10> kBases = {
        0, 0, 0, 8, 0x80, 0xffff, kHigh - 1, kHigh, 3 * kHigh + 8, ~uint64_t{0}};
    const uint64_t base = Pick(kBases);
    return {base + Below(4) - (Below(4) == 0 ? 1 : 0)};
  }

  Condition AnyCondition(int depth) {
    Condition condition;
    if (depth > 0 && Below(2) == 0) {
      condition.kind = static_cast<Condition::Kind>(1 + Below(3));
      for (size_t left = condition.kind == Condition::Kind::kNot ? 1 : 2 + Below(2); left > 0;
           --left) {
        condition.children.push_back(AnyCondition(depth - 1));
      }
      return condition;
    }
    static constexpr std::array<uint64_t, 8> kMasks = {0,    1,          4,         0xf,
                                                       0x89, 0xffff0000, kHigh | 9, ~uint64_t{3}};
    condition.operand.index = Below(4) == 0 ? Below(6) : Below(2);
    if (Below(4) == 0) condition.operand.width = Below(2) == 0 ? ArgWidth::k32 : ArgWidth::k64;
    if (Below(3) == 0) condition.operand.mask = Value{Pick(kMasks)};
    condition.comparison = static_cast<Comparison>(Below(7));
    for (size_t left = condition.comparison == Comparison::kIn ? 1 + Below(8) : 1; left > 0;
         --left) {
      condition.values.push_back(AnyValue());
    }
    return condition;
  }

  void AddStatement(std::vector<SyscallRule>& rules) {
    static constexpr std::array kCalls = {"mmap", "ioctl", "fchmod", "socket", "open", "clone3"};
    SyscallRule rule{{}, AnyVerdict()};
    if (Below(8) != 0) rule.condition = std::make_shared<Condition>(AnyCondition(2));
    rule.origin = {"random.cordon", ++line_, 1, static_cast<uint32_t>(Below(2))};
    for (size_t left = 1 + Below(3); left > 0; --left) {
      rule.syscall = Pick(kCalls);
      rules.push_back(rule);
    }
  }

  std::mt19937 random_;
  uint32_t line_ = 0;
};

using Candidates = std::array<std::vector<uint64_t>, 6>;

void AddBoundaries(const Condition& condition, Arch arch, std::string_view syscall,
                   Candidates& candidates) {
  for (const Condition& child : condition.children) AddBoundaries(child, arch, syscall, candidates);
  if (condition.kind != Condition::Kind::kTest) return;
  const ResolvedOperand operand = Resolve(condition.operand, arch, syscall);
  for (const Value& value : condition.values) {
    const uint64_t bits = Resolve(value, arch, operand.width);
    std::vector<uint64_t>& list = candidates[operand.index];
    list.insert(list.end(), {bits, bits, bits - 1, bits + 1, bits ^ kHigh, bits | ~operand.mask});
  }
}

}  // namespace

FilterSpec SpecOf(const std::string& statements, Arch arch) {
  const LoadedPolicy loaded =
      LoadPolicyText("test.cordon", "policy test { syscalls { " + statements + "\n} }\n", {});
  if (!loaded.policy) throw std::runtime_error(loaded.diagnostics);
  return {arch, FilterMode::kStandalone, loaded.policy->syscalls};
}

FilterSpec RandomSpec(unsigned seed) { return Generator(seed).Spec(); }

std::string Scattered(int count) {
  std::string list = "(1";
  for (int i = 1; i < count; ++i) list += ", " + std::to_string(1 + 7 * i);
  return list + ")";
}

std::vector<SyscallProbe> BoundaryProbes(const FilterSpec& spec, size_t per_call) {
  const uint32_t native = AuditArch(spec.arch);
  std::vector<SyscallProbe> probes = {
      {native, kFirstX32Number - 1},
      {native, kFirstX32Number},
      {native, kFirstX32Number + 1},
      {native, ~0U},
      {native - 1, 0},
      {native + 1, 1},
  };
  for (uint32_t number = 0; number <= LastSyscallNumber(spec.arch) + 2; ++number) {
    probes.push_back({native, number});
  }

  std::map<uint32_t, Candidates> calls;
  for (const std::vector<SyscallRule>* rules : {&spec.rules.rules, &spec.guards}) {
    for (const SyscallRule& rule : *rules) {
      const std::optional<uint32_t> number = SyscallNumber(spec.arch, rule.syscall);
      if (!number || !rule.condition) continue;
      AddBoundaries(*rule.condition, spec.arch, rule.syscall, calls[*number]);
    }
  }
  std::mt19937 random(calls.size());
  for (const auto& [number, candidates] : calls) {
    for (size_t i = 0; i < per_call; ++i) {
      SyscallProbe& probe = probes.emplace_back(SyscallProbe{native, number});
      for (size_t arg = 0; arg < candidates.size(); ++arg) {
        const std::vector<uint64_t>& list = candidates[arg];
        if (!list.empty()) probe.args[arg] = list[random() % list.size()];
      }
    }
  }
  return probes;
}

SyscallProbe Call(Arch arch, std::string_view syscall, const std::array<uint64_t, 6>& args) {
  return {AuditArch(arch), SyscallNumber(arch, syscall).value(), args};
}

std::string FirstDisagreement(const BpfProgram& program, const FilterSpec& spec,
                              const std::vector<SyscallProbe>& probes) {
  for (const SyscallProbe& probe : probes) {
    if (RunBpf(program, probe).value != ExpectedReturn(spec, probe)) {
      return DescribeCall(spec.arch, probe);
    }
  }
  return "";
}

}  // namespace cordon::testing
