// A libseccomp rule is a conjunction with at most one test for each argument. It compares all 64
// bits, and what it does with rules that overlap is not the policy's precedence. So each syscall's
// conditions are cut into patterns of fixed bits, of which those with different verdicts never
// overlap, and each becomes a rule of masked comparisons.
//
// It cannot name a range of numbers either. A short prelude answers for those past our table.
#include "compiler/bpf/libseccomp.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <optional>

#include "compiler/bpf/bounded.h"
#include "compiler/bpf/call_table.h"
#include "compiler/bpf/libseccomp_filter.h"
#include "support/text.h"

namespace cordon {
namespace {

// libseccomp slows down steeply with more, and soon overflows its own jumps.
constexpr size_t kMaxRulesPerCall = 512;
constexpr size_t kMaxRules = 2048;

constexpr std::chrono::milliseconds kCpuLimit{500};
constexpr std::chrono::milliseconds kCpuLimitPerRule{10};

using Pattern = ArgumentPattern;

// A union of patterns that do not overlap. Absent once there are too many.
using Patterns = std::optional<std::vector<Pattern>>;

std::optional<Pattern> Both(Pattern a, const Pattern& b) {
  for (size_t i = 0; i < a.mask.size(); ++i) {
    if (((a.bits[i] ^ b.bits[i]) & a.mask[i] & b.mask[i]) != 0) return std::nullopt;
    a.mask[i] |= b.mask[i];
    a.bits[i] |= b.bits[i];
  }
  return a;
}

// Adds a pattern for each bit at which an input in `whole` can first differ from `hole`.
void AddDifference(Pattern whole, const Pattern& hole, std::vector<Pattern>& pieces) {
  if (!Both(whole, hole)) return pieces.push_back(whole);
  for (size_t i = 0; i < whole.mask.size(); ++i) {
    while (const uint64_t bit = std::bit_floor(hole.mask[i] & ~whole.mask[i])) {
      whole.mask[i] |= bit;
      whole.bits[i] |= ~hole.bits[i] & bit;
      pieces.push_back(whole);
      whole.bits[i] ^= bit;
    }
  }
}

Patterns Subtract(Patterns from, const Patterns& holes) {
  if (!from || !holes) return std::nullopt;
  for (const Pattern& hole : *holes) {
    std::vector<Pattern> pieces;
    for (const Pattern& whole : *from) AddDifference(whole, hole, pieces);
    if (pieces.size() > kMaxRulesPerCall) return std::nullopt;
    from = std::move(pieces);
  }
  return from;
}

Patterns Unite(Patterns a, const Patterns& b) {
  const Patterns more = Subtract(b, a);
  if (!more || a->size() + more->size() > kMaxRulesPerCall) return std::nullopt;
  a->insert(a->end(), more->begin(), more->end());
  return a;
}

Patterns Intersect(const Patterns& a, const Patterns& b) {
  if (!a || !b) return std::nullopt;
  std::vector<Pattern> common;
  for (const Pattern& left : *a) {
    for (const Pattern& right : *b) {
      if (const std::optional<Pattern> both = Both(left, right)) common.push_back(*both);
    }
    if (common.size() > kMaxRulesPerCall) return std::nullopt;
  }
  return common;
}

// Cuts each span into aligned blocks, as a range of addresses is cut into prefixes.
Patterns OfSet(const Formulas::Formula& set) {
  const size_t offset = set.field.offset - offsetof(seccomp_data, args);
  const size_t shift = offset % 8 * 8;
  std::vector<Pattern> patterns;
  for (const Formulas::Span& span : set.spans) {
    for (uint64_t begin = span.begin; begin < span.end;) {
      uint64_t size = begin == 0 ? kFieldEnd : begin & -begin;
      while (NextValue(set.field, begin + size) > span.end) size /= 2;
      Pattern& pattern = patterns.emplace_back();
      pattern.mask[offset / 8] = (set.field.mask & -size) << shift;
      pattern.bits[offset / 8] = begin << shift;
      begin = NextValue(set.field, begin + size);
    }
    if (patterns.size() > kMaxRulesPerCall) return std::nullopt;
  }
  return patterns;
}

Patterns OfFormula(const Formulas& formulas, Formulas::Id id) {
  const Formulas::Formula& formula = formulas[id];
  if (formula.kind == Formulas::Kind::kSet) return OfSet(formula);
  const bool all = formula.kind == Formulas::Kind::kAll;
  Patterns result = std::vector<Pattern>(all ? 1 : 0);
  for (const Formulas::Id part : formula.parts) {
    const Patterns next = OfFormula(formulas, part);
    result = all ? Intersect(result, next) : Unite(std::move(result), next);
    if (!result) break;
  }
  return result;
}

std::vector<scmp_arg_cmp> TestsOf(const Pattern& pattern) {
  std::vector<scmp_arg_cmp> tests;
  for (unsigned i = 0; i < pattern.mask.size(); ++i) {
    if (pattern.mask[i] == 0) continue;
    tests.push_back({i, SCMP_CMP_MASKED_EQ, pattern.mask[i], pattern.bits[i]});
  }
  return tests;
}

llvm::Error TooManyRules(Arch arch, uint32_t number) {
  return MakeError("libseccomp cannot express the conditions on " +
                   Quoted(SyscallName(arch, number).value_or("")) +
                   " exactly: they take too many of its rules; use the default back end");
}

BpfProgram Prelude(const CallTable& table, Arch arch) {
  const uint32_t last_native = arch == Arch::kX86_64 ? kFirstX32Number - 1 : ~0U;
  return {
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, arch)},
      {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, AuditArch(arch)},
      {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
      {BPF_JMP | BPF_JGT | BPF_K, 0, 3, LastSyscallNumber(arch)},
      {BPF_JMP | BPF_JGT | BPF_K, 0, 1, last_native},
      {BPF_RET | BPF_K, 0, 0, table.foreign},
      {BPF_RET | BPF_K, 0, 0, table.newer},
  };
}

}  // namespace

std::optional<PatternRules> PatternRulesOf(const CallTable& table, uint32_t number,
                                           uint32_t fallback) {
  PatternRules rules;
  Patterns decided = std::vector<Pattern>();
  for (const auto& [when, value] : table.calls[number]) {
    if (when == Formulas::kTrue && value == fallback) break;
    const Patterns own = Subtract(OfFormula(table.formulas, when), decided);
    if (!own || decided->size() + own->size() > kMaxRules) return std::nullopt;
    for (const Pattern& pattern : *own) {
      if (value != fallback) rules.push_back({pattern, value});
    }
    decided->insert(decided->end(), own->begin(), own->end());
  }
  return rules;
}

llvm::Expected<BpfProgram> EmitWithLibseccomp(const CallTable& table, Arch arch, uint32_t fallback,
                                              const std::vector<PatternRules>& calls) {
  const auto build = [&]() -> llvm::Expected<BpfProgram> {
    CORDON_ASSIGN(
        LibseccompFilter filter,
        LibseccompFilter::Create(arch, LibseccompFilter::Shape::kList, fallback, table.foreign));
    for (uint32_t number = 0; number < calls.size(); ++number) {
      for (const auto& [pattern, value] : calls[number]) {
        CORDON_TRY(filter.Add(number, value, TestsOf(pattern)));
      }
    }
    return filter.Export();
  };
  std::chrono::milliseconds limit = kCpuLimit;
  for (const PatternRules& rules : calls) limit += kCpuLimitPerRule * rules.size();
  CORDON_ASSIGN(const BpfProgram body, BuildBounded(limit, build));
  BpfProgram program = Prelude(table, arch);
  program.insert(program.end(), body.begin(), body.end());
  return program;
}

llvm::Expected<BpfProgram> EmitWithLibseccomp(const FilterSpec& spec) {
  const CallTable table(spec);
  const uint32_t fallback = ReturnValue(spec.rules.fallback.value, spec.mode);
  std::vector<PatternRules> calls;
  size_t count = 0;
  for (uint32_t number = 0; number < table.calls.size(); ++number) {
    std::optional<PatternRules> rules = PatternRulesOf(table, number, fallback);
    if (rules) count += rules->size();
    if (!rules || count > kMaxRules) return TooManyRules(spec.arch, number);
    calls.push_back(std::move(*rules));
  }
  return EmitWithLibseccomp(table, spec.arch, fallback, calls);
}

}  // namespace cordon
