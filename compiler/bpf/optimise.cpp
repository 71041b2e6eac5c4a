// The way to an unconditional verdict only loads `arch` and `nr` and compares them with constants.
// The kernel can work that out at load time, and then skips the filter for each allowed call. So
// the calls whose depth matters are the hot ones that do have conditions, and they weigh the most.
#include "compiler/bpf/optimise.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <cstddef>

#include "compiler/bpf/argument_tree.h"
#include "compiler/bpf/call_table.h"
#include "compiler/bpf/layout.h"
#include "support/text.h"

namespace cordon {
namespace {

using Id = DecisionGraph::Id;

constexpr Field kNumber{offsetof(seccomp_data, nr)};
constexpr Field kArch{offsetof(seccomp_data, arch)};

struct Tuning {
  TreeCosts numbers;
  TreeCosts arguments;
};
// The second tuning trades speed for size, for filters that would not fit otherwise.
constexpr std::array<Tuning, 2> kTunings = {{
    {{.instruction = 6, .max_chain = 6}, {.instruction = 8, .max_chain = 6}},
    {{.instruction = 1000, .max_chain = 16}, {.instruction = 1000, .max_chain = 16}},
}};

// An ordinary syscall number weighs 1.
constexpr std::pair<std::string_view, uint32_t> kHotCalls[] = {
    {"futex", 64},  {"ioctl", 64},  {"mmap", 48},    {"read", 32},     {"write", 32},
    {"openat", 32}, {"fcntl", 16},  {"madvise", 16}, {"mprotect", 16}, {"recvfrom", 8},
    {"recvmsg", 8}, {"sendmsg", 8}, {"sendto", 8},   {"close", 8},
};

// In an optimal tree, doubling a weight moves it up about one level. Weighing a call by the tests
// that follow keeps the longest path short.
uint32_t ColdWeight(uint32_t argument_depth) { return 1U << std::min(argument_depth / 2, 4U); }

uint32_t HotWeight(Arch arch, uint32_t number) {
  const auto* hot = std::ranges::find(kHotCalls, SyscallName(arch, number).value_or(""),
                                      &std::pair<std::string_view, uint32_t>::first);
  return hot == std::end(kHotCalls) ? 0 : hot->second;
}

// A search over few ranges is short whatever its shape, so size gets more weight there.
TreeCosts ScaledFor(size_t ranges, TreeCosts costs) {
  constexpr size_t kCostOfOneRange = 30'000;
  costs.instruction = std::max<size_t>(costs.instruction, kCostOfOneRange / (ranges * ranges));
  return costs;
}

struct Attempt {
  BpfProgram program;
  uint32_t largest_call = 0;  // Only for a program that is too long.
};

Attempt Emit(const CallTable& table, Arch arch, HotCalls hot_calls, const Tuning& tuning) {
  DecisionGraph graph;
  ArgumentTrees arguments(graph, table.formulas, tuning.arguments);
  std::vector<Range> ranges;
  std::vector<Case> cases;
  for (uint32_t number = 0; number < table.calls.size(); ++number) {
    cases.clear();
    for (const auto& [when, value] : table.calls[number]) {
      cases.push_back({when, graph.Return(value)});
    }
    const Id target = arguments.Build(cases);
    uint32_t weight = ColdWeight(graph.Depth(target));
    if (hot_calls == HotCalls::kFavoured && !graph.IsReturn(target)) {
      weight += HotWeight(arch, number);
    }
    AppendRange(ranges, {number, true, target, weight});
  }
  const Id foreign = graph.Return(table.foreign);
  AppendRange(ranges,
              {static_cast<uint32_t>(table.calls.size()), false, graph.Return(table.newer)});
  if (arch == Arch::kX86_64) AppendRange(ranges, {kFirstX32Number, false, foreign});

  const Id native =
      BuildRangeTree(graph, kNumber, ranges, ScaledFor(ranges.size(), tuning.numbers));
  Attempt attempt{LayOut(
      graph, graph.Test(DecisionGraph::Op::kEquals, kArch, AuditArch(arch), native, foreign))};
  if (attempt.program.size() > BPF_MAXINSNS) {
    attempt.largest_call = std::ranges::max(ranges, {}, [&](const Range& range) {
                             return graph.PostOrder(range.target).size();
                           }).first;
  }
  return attempt;
}

}  // namespace

llvm::Expected<BpfProgram> EmitOptimised(const FilterSpec& spec, HotCalls hot_calls) {
  const CallTable table(spec);
  Attempt attempt;
  for (const Tuning& tuning : kTunings) {
    attempt = Emit(table, spec.arch, hot_calls, tuning);
    if (attempt.program.size() <= BPF_MAXINSNS) return std::move(attempt.program);
    if (attempt.program.size() > BPF_MAXINSNS * 3 / 2) break;
  }
  return MakeError(
      "the filter is too large for the kernel: it needs " + llvm::Twine(attempt.program.size()) +
      " instructions, and the limit is " + llvm::Twine(BPF_MAXINSNS) + "; the conditions on " +
      Quoted(SyscallName(spec.arch, attempt.largest_call).value_or("")) + " take the most");
}

}  // namespace cordon
