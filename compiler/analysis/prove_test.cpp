#include "compiler/analysis/prove.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <random>

#include "compiler/analysis/filter_diagram.h"
#include "compiler/analysis/testing/z3_check.h"
#include "compiler/bpf/compile.h"
#include "compiler/bpf/interpret.h"
#include "compiler/bpf/testing/specs.h"
#include "support/testing/catch.h"

namespace cordon::testing {
namespace {

constexpr uint16_t kLoad = BPF_LD | BPF_W | BPF_ABS;
constexpr uint16_t kReturn = BPF_RET | BPF_K;
constexpr uint16_t kJeq = BPF_JMP | BPF_JEQ | BPF_K;

// Each program that differs in one jump, comparison, constant, load or return, and would still
// load.
std::vector<BpfProgram> Mutants(const BpfProgram& program) {
  std::vector<BpfProgram> mutants;
  for (size_t pc = 0; pc < program.size(); ++pc) {
    const auto mutate = [&](auto change) {
      BpfProgram mutant = program;
      change(mutant[pc]);
      if (mutant != program && ErrorText(CheckReadable(mutant)).empty()) mutants.push_back(mutant);
    };
    for (const uint32_t step : {1U, -1U, 4U, -4U, 1U << 16, 1U << 31}) {
      mutate([&](BpfInstruction& i) { i.k += step; });
    }
    if (Successors(program, pc).size() != 2) continue;
    mutate([](BpfInstruction& i) { std::swap(i.jt, i.jf); });
    for (const int step : {1, -1}) {
      mutate([&](BpfInstruction& i) { i.jt += step; });
      mutate([&](BpfInstruction& i) { i.jf += step; });
    }
    for (const int op : {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET}) {
      mutate([&](BpfInstruction& i) { i.code = BPF_JMP | op; });
    }
  }
  return mutants;
}

// Whether the prover rejects `mutant`. A rejection must come with a real counterexample, and Z3
// must confirm an acceptance.
bool Rejects(const BpfProgram& mutant, const FilterSpec& spec) {
  const std::optional<Counterexample> found = Must(FindCounterexample(mutant, spec));
  if (!found) {
    REQUIRE(Z3FindsEqual(mutant, spec));
  } else if (found->input[2] != 0 || found->input[3] != 0) {
    REQUIRE_FALSE(Z3FindsEqual(mutant, spec));  // A probe cannot hold an instruction pointer.
  } else {
    const SyscallProbe probe = ToProbe(found->input);
    REQUIRE(found->returned == RunBpf(mutant, probe).value);
    REQUIRE(found->expected == ExpectedReturn(spec, probe));
    REQUIRE(found->returned != found->expected);
  }
  return found.has_value();
}

TEST_CASE("the prover rejects every mutant that changes a verdict") {
  FilterSpec spec = SpecOf(
      "allow read, write, close, ioctl; kill ptrace; deny mount with EACCES quiet\n"
      "allow socket if domain in (AF_UNIX, AF_INET) and (type & 0xf) != SOCK_RAW\n"
      "allow mmap if arg1 < 0x100000005 and (arg2 & 4) == 0; log fchmod if arg1 > 0x1ff\n"
      "allow getpgid, getsid if arg0 == 7",
      GENERATE(from_range(kArchs)));
  spec.guards = SpecOf("deny ioctl if arg1 == TIOCSTI with EIO quiet").rules.rules;
  spec.mode = spec.arch == Arch::kX86_64 ? FilterMode::kStandalone : FilterMode::kTraced;
  const std::vector<BpfProgram> mutants = Mutants(Must(CompileFilter(spec)));
  const size_t rejected =
      std::ranges::count_if(mutants, [&](const BpfProgram& m) { return Rejects(m, spec); });
  CHECK(mutants.size() > 300);
  CHECK(rejected > mutants.size() * 3 / 4);
}

TEST_CASE("the prover and Z3 agree on generated filters and on their mutants") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    CAPTURE(seed);
    const FilterSpec spec = RandomSpec(seed);
    const BpfProgram program = Must(CompileFilter(spec));
    CHECK(Z3FindsEqual(program, spec));
    const std::vector<BpfProgram> mutants = Mutants(program);
    std::mt19937 random(seed);
    for (int i = 0; i < 3; ++i) {
      const BpfProgram& mutant = mutants[random() % mutants.size()];
      if (Rejects(mutant, spec)) CHECK_FALSE(Z3FindsEqual(mutant, spec));
    }
  }
}

TEST_CASE("a failed proof spells out the one call that is wrong") {
  const BpfProgram program = Must(CompileFilter(SpecOf("allow mmap")));
  const FilterSpec spec = SpecOf("allow mmap\ndeny mmap if arg1 == 0x1234567890 and arg5 == 3");
  CHECK_THAT(ErrorText(ProveFilter(program, spec)),
             Has("for mmap(0, 0x1234567890, 0, 0, 0, 3) it returns allow, but the policy says "
                 "errno EPERM (test.cordon:2)"));
}

TEST_CASE("calls that share tests and a condition are each proved at their own width") {
  const BpfProgram program = Must(CompileFilter(SpecOf("allow read, mmap if arg0:32 == 1")));
  CHECK_THAT(ErrorText(ProveFilter(program, SpecOf("allow read, mmap if arg0 == 1"))),
             Has("for mmap(0x100000001,"));
}

TEST_CASE("a back door outside the table of syscalls is found") {
  const FilterSpec spec = SpecOf("allow read");
  const auto [offset, key] = GENERATE(table<uint32_t, uint32_t>(
      {{0, 0x3ffffffe}, {0, ~0U}, {4, 0x40000003}, {4, ~0U}, {8, 0x1234}, {60, 77}}));
  BpfProgram program = Must(CompileFilter(spec));
  program.insert(program.begin(),
                 {{kLoad, 0, 0, offset}, {kJeq, 0, 1, key}, {kReturn, 0, 0, SECCOMP_RET_ALLOW}});
  const std::optional<Counterexample> found = Must(FindCounterexample(program, spec));
  REQUIRE(found);
  CHECK(found->input[offset / 4] == key);
}

TEST_CASE("a malformed or unfamiliar program is refused, not proved") {
  const BpfInstruction allow{kReturn, 0, 0, SECCOMP_RET_ALLOW};
  const auto refusal = [](const BpfProgram& program) {
    return ErrorText(ProveFilter(program, {}));
  };
  CHECK_THAT(refusal({}), Has("0 instructions"));
  CHECK_THAT(refusal(BpfProgram(4097, allow)), Has("4097 instructions"));
  CHECK_THAT(refusal({{kLoad}}), Has("past the end"));
  CHECK_THAT(refusal({{kJeq, 0, 1}, allow}), Has("past the end"));
  CHECK_THAT(refusal({{BPF_JMP | BPF_JA, 0, 0, ~0U}, allow}), Has("past the end"));
  CHECK_THAT(refusal({{kLoad, 0, 0, 64}, allow}), Has("outside seccomp_data"));
  CHECK_THAT(refusal({{BPF_MISC | BPF_TAX}, allow}), Has("does not know"));
}

TEST_CASE("a proof that outruns its budget is a refusal that names the rule") {
  const FilterSpec spec = SpecOf("allow read\nallow ioctl if arg1 in " + Scattered(50));
  const BpfProgram program = Must(CompileFilter(spec));
  for (size_t steps = 0; steps < 2000; steps += 199) {
    CHECK_THAT(ErrorText(FindCounterexample(program, spec, {steps})),
               Has("'ioctl' (test.cordon:2) are too complex to prove"));
  }
}

}  // namespace
}  // namespace cordon::testing
