#include "compiler/import/libseccomp_run.h"

#include <linux/bpf_common.h>
#include <linux/seccomp.h>

#include <algorithm>

#include "compiler/analysis/prove.h"
#include "compiler/bpf/bounded.h"
#include "compiler/bpf/libseccomp_filter.h"

namespace cordon::import {
namespace {

// libseccomp treats all numbers alike, and may be too old to know the real one.
constexpr int kStandIn = SCMP_SYS(read);

constexpr StepBudget kProofSteps{500'000};
constexpr std::chrono::milliseconds kCpuLimit{250};

// Only the identity of a verdict matters here, and a filter alone would turn kAsk into EPERM.
Verdict WithoutListener(const Verdict& verdict) {
  return verdict.action == Action::kAsk ? Verdict{Action::kDeny, kMaxErrno - 1} : verdict;
}

scmp_arg_cmp ToLibseccomp(const ArgTest& test) {
  constexpr scmp_compare kLibseccompOperators[] = {SCMP_CMP_EQ, SCMP_CMP_NE, SCMP_CMP_LT,
                                                   SCMP_CMP_LE, SCMP_CMP_GT, SCMP_CMP_GE};
  if (test.mask != kAllBits) return {test.index, SCMP_CMP_MASKED_EQ, test.mask, test.value};
  return {test.index, kLibseccompOperators[static_cast<size_t>(test.comparison)], test.value, 0};
}

// The filter, and then a word for each clause: whether libseccomp refused it.
llvm::Expected<BpfProgram> Build(const Verdict& fallback, std::span<const Clause> clauses) {
  CORDON_ASSIGN(LibseccompFilter filter,
                LibseccompFilter::Create(kHostArch, LibseccompFilter::Shape::kList,
                                         LibseccompReturn(fallback), SCMP_ACT_KILL_PROCESS));
  BpfProgram refusals(clauses.size());
  for (size_t i = 0; i < clauses.size(); ++i) {
    std::vector<scmp_arg_cmp> tests;
    std::ranges::transform(clauses[i].tests, std::back_inserter(tests), ToLibseccomp);
    const uint32_t value = LibseccompReturn(clauses[i].verdict);
    refusals[i].k = llvm::errorToBool(filter.Add(kStandIn, value, tests)) ? 1 : 0;
  }
  CORDON_ASSIGN(BpfProgram program, filter.Export());
  if (program.size() > BPF_MAXINSNS) return MakeError("the filter is too long");
  program.insert(program.end(), refusals.begin(), refusals.end());
  return program;
}

// The prover checks whole filters, so this gives all other calls the verdict of an empty policy.
BpfProgram ForStandInOnly(const BpfProgram& program) {
  constexpr uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;
  constexpr uint16_t kIfEqual = BPF_JMP | BPF_JEQ | BPF_K;
  const uint32_t last_native = kHostArch == Arch::kX86_64 ? kFirstX32Number - 1 : UINT32_MAX;
  BpfProgram whole = {{kLoad, 0, 0, offsetof(seccomp_data, arch)},
                      {kIfEqual, 0, 4, AuditArch(kHostArch)},
                      {kLoad, 0, 0, offsetof(seccomp_data, nr)},
                      {BPF_JMP | BPF_JGT | BPF_K, 2, 0, last_native},
                      {kIfEqual, 2, 0, kStandIn},
                      {BPF_RET | BPF_K, 0, 0, SCMP_ACT_ALLOW},
                      {BPF_RET | BPF_K, 0, 0, SCMP_ACT_KILL_PROCESS}};
  whole.insert(whole.end(), program.begin(), program.end());
  return whole;
}

SyscallRule ToRule(const Clause& clause) {
  Condition all{Condition::Kind::kAnd};
  for (const ArgTest& test : clause.tests) {
    all.children.push_back({Condition::Kind::kTest,
                            {"", test.index, ArgWidth::k64, Value{test.mask}},
                            test.comparison,
                            {{test.value}}});
  }
  return {"read", WithoutListener(clause.verdict),
          clause.tests.empty() ? nullptr : std::make_shared<Condition>(std::move(all))};
}

}  // namespace

llvm::Expected<std::optional<Answer>> LibseccompResult::Difference(
    const Verdict& fallback, std::span<const Clause> clauses) const {
  // Among guards too, the first that matches decides.
  FilterSpec spec{kHostArch, FilterMode::kStandalone, {{{Action::kAllow}}}};
  std::ranges::transform(clauses, std::back_inserter(spec.guards), ToRule);
  spec.guards.push_back(ToRule({{}, fallback}));
  CORDON_ASSIGN(const std::optional<Counterexample> found,
                FindCounterexample(ForStandInOnly(program), spec, kProofSteps));
  if (!found) return std::nullopt;
  return Answer{ToProbe(found->input).args, found->returned};
}

uint32_t LibseccompReturn(const Verdict& verdict) {
  return ReturnValue(WithoutListener(verdict), FilterMode::kStandalone);
}

std::optional<LibseccompResult> RunLibseccomp(const Verdict& fallback,
                                              std::span<const Clause> clauses) {
  if (clauses.size() > kMaxLibseccompClauses) return std::nullopt;
  llvm::Expected<BpfProgram> built =
      BuildBounded(kCpuLimit, [&] { return Build(fallback, clauses); });
  if (!built) {
    llvm::consumeError(built.takeError());
    return std::nullopt;
  }
  LibseccompResult result{std::move(*built)};
  for (size_t i = clauses.size(); i-- > 0; result.program.pop_back()) {
    result.refused[i] = result.program.back().k != 0;
  }
  return result;
}

}  // namespace cordon::import
