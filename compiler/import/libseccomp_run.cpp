// libseccomp 2.5 loops for ever on some sets of three ordinary rules, and these rules are a
// stranger's. So it runs in a child with a limit on its CPU time, and answers in shared memory.
#include "compiler/import/libseccomp_run.h"

#include <linux/bpf_common.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/Errno.h>

#include "compiler/analysis/prove.h"
#include "compiler/bpf/libseccomp_filter.h"

namespace cordon::import {
namespace {

// libseccomp treats all numbers alike, and may be too old to know the real one.
constexpr int kStandIn = SCMP_SYS(read);

constexpr StepBudget kProofSteps{500'000};
constexpr itimerval kCpuLimit{.it_value = {.tv_usec = 250'000}};

struct Reply {
  size_t size = 0;  // Set last, and only on success.
  std::bitset<kMaxLibseccompClauses> refused;
  std::array<BpfInstruction, BPF_MAXINSNS> program;
};

// Only the identity of a verdict matters here, and a filter alone would turn kAsk into EPERM.
Verdict WithoutListener(const Verdict& verdict) {
  return verdict.action == Action::kAsk ? Verdict{Action::kDeny, kMaxErrno - 1} : verdict;
}

scmp_arg_cmp ToLibseccomp(const ArgTest& test) {
  constexpr scmp_compare kInOrderOfComparison[] = {SCMP_CMP_EQ, SCMP_CMP_NE, SCMP_CMP_LT,
                                                   SCMP_CMP_LE, SCMP_CMP_GT, SCMP_CMP_GE};
  if (test.mask != kAllBits) return {test.index, SCMP_CMP_MASKED_EQ, test.mask, test.value};
  return {test.index, kInOrderOfComparison[static_cast<size_t>(test.comparison)], test.value, 0};
}

llvm::Error Build(const Verdict& fallback, std::span<const Clause> clauses, Reply& reply) {
  CORDON_ASSIGN(LibseccompFilter filter,
                LibseccompFilter::Create(kHostArch, LibseccompFilter::Shape::kList,
                                         LibseccompReturn(fallback), SCMP_ACT_KILL_PROCESS));
  for (size_t i = 0; i < clauses.size(); ++i) {
    std::vector<scmp_arg_cmp> tests;
    std::ranges::transform(clauses[i].tests, std::back_inserter(tests), ToLibseccomp);
    reply.refused[i] =
        llvm::errorToBool(filter.Add(kStandIn, LibseccompReturn(clauses[i].verdict), tests));
  }
  CORDON_ASSIGN(const BpfProgram program, filter.Export());
  if (program.size() > reply.program.size()) return MakeError("the filter is too long");
  std::ranges::copy(program, reply.program.begin());
  reply.size = program.size();
  return llvm::Error::success();
}

void LimitCpuTime() {
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGVTALRM, SIG_DFL);
  ::setitimer(ITIMER_VIRTUAL, &kCpuLimit, nullptr);
}

// The prover speaks of whole filters, so this gives all other calls what an empty policy would.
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
  void* const shared =
      ::mmap(nullptr, sizeof(Reply), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return std::nullopt;
  const auto unmap = llvm::make_scope_exit([&] { ::munmap(shared, sizeof(Reply)); });
  Reply& reply = *new (shared) Reply;

  const pid_t child = ::fork();
  if (child == 0) {
    LimitCpuTime();
    ::_exit(llvm::errorToBool(Build(fallback, clauses, reply)) ? 1 : 0);
  }
  if (child > 0) llvm::sys::RetryAfterSignal(-1, ::waitpid, child, nullptr, 0);
  if (reply.size == 0) return std::nullopt;
  return LibseccompResult{{reply.program.begin(), reply.program.begin() + reply.size},
                          reply.refused};
}

}  // namespace cordon::import
