// What the real Kafel compiles our text to, against the reference evaluator.
#include "compiler/targets/kafel.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <map>

#include <llvm/ADT/StringExtras.h>

#include "compiler/bpf/interpret.h"
#include "compiler/bpf/testing/specs.h"
#include "support/testing/catch.h"
#include "support/testing/process.h"

namespace cordon::testing {
namespace {

constexpr const char* kDumper = "dump_policy_bpf";  // One of Kafel's tools.

// A sum of numbers and of the names in the dumper's C.
uint32_t Evaluate(llvm::StringRef text) {
  // clang-format off
#define NAME(name) {#name, name}
  static const std::map<llvm::StringRef, uint32_t> names = {
      NAME(BPF_LD), NAME(BPF_W), NAME(BPF_ABS), NAME(BPF_ALU), NAME(BPF_AND), NAME(BPF_K),
      NAME(BPF_JMP), NAME(BPF_JA), NAME(BPF_JEQ), NAME(BPF_JGT), NAME(BPF_JGE), NAME(BPF_JSET),
      NAME(BPF_RET), NAME(SECCOMP_RET_KILL_PROCESS), NAME(SECCOMP_RET_KILL), NAME(SECCOMP_RET_TRAP),
      NAME(SECCOMP_RET_ERRNO), NAME(SECCOMP_RET_TRACE), NAME(SECCOMP_RET_LOG),
      NAME(SECCOMP_RET_ALLOW), {"nr", 0}, {"arch", 4}, {"__u32", 4}};
#undef NAME
  // clang-format on
  llvm::SmallVector<llvm::StringRef> terms;
  llvm::SplitString(text, terms, " |+()]");
  uint32_t sum = 0;
  for (llvm::StringRef term : terms) {
    if (term == "sizeof") continue;
    const bool is_argument = term.consume_front("args[");
    const uint32_t value =
        llvm::isDigit(term[0]) ? std::stoul(term.str(), nullptr, 0) : names.at(term);
    sum += is_argument ? offsetof(seccomp_data, args) + uint32_t{8} * value : value;
  }
  return sum;
}

BpfProgram CompileWithKafel(const FilterSpec& spec) {
  ProcessResult dump = Run({kDumper, "-c"}, {.input = llvm::join(Must(KafelPolicy(spec)), "\n")});
  REQUIRE_THAT(dump.err, Catch::Equals(""));
  const std::string_view noise = "offsetof(struct seccomp_data,";
  BpfProgram program;
  for (const llvm::StringRef printed : llvm::split(llvm::StringRef(dump.out).rtrim(), '\n')) {
    std::string line = printed.split('(').second.str();
    if (const size_t at = line.find(noise); at != std::string::npos) line.erase(at, noise.size());
    llvm::SmallVector<llvm::StringRef> fields;
    llvm::StringRef(line).split(fields, ',');
    fields.resize(4);
    program.push_back({static_cast<uint16_t>(Evaluate(fields[0])),
                       static_cast<uint8_t>(Evaluate(fields[2])),
                       static_cast<uint8_t>(Evaluate(fields[3])), Evaluate(fields[1])});
  }
  return program;
}

void CheckAgainstKafel(const FilterSpec& spec) {
  const BpfProgram program = CompileWithKafel(spec);
  REQUIRE(program.size() <= BPF_MAXINSNS);
  std::vector<SyscallProbe> probes = BoundaryProbes(spec, 100);
  bool unlisted_kill = true;
  std::erase_if(probes, [&](const SyscallProbe& probe) {
    const auto& [arch, number, args] = probe;
    const bool foreign = arch != AuditArch(spec.arch);
    if (!foreign && (spec.arch != Arch::kX86_64 || number < kFirstUnlistedInKafel)) return false;
    unlisted_kill &= RunBpf(program, probe).value ==
                     (foreign ? SECCOMP_RET_KILL_THREAD : SECCOMP_RET_KILL_PROCESS);
    return true;
  });
  REQUIRE(unlisted_kill);
  REQUIRE_THAT(FirstDisagreement(program, spec, probes), Catch::Equals(""));
}

TEST_CASE("Kafel compiles generated policies to what the reference evaluator says") {
  if (!IsOnPath(kDumper)) CORDON_SKIP("Kafel's dump_policy_bpf is not on PATH");
  const char* const asked = std::getenv("CORDON_SEEDS");
  const unsigned seeds = asked != nullptr ? std::stoul(asked) : 200;
  unsigned compared = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    const FilterSpec random = RandomSpec(seed);
    if (random.arch != kHostArch) continue;
    CheckAgainstKafel({.rules = random.rules});
    ++compared;
  }
  CHECK(compared > seeds / 4);
}

TEST_CASE("a long list of values is right under Kafel") {
  if (!IsOnPath(kDumper)) CORDON_SKIP("Kafel's dump_policy_bpf is not on PATH");
  CheckAgainstKafel(SpecOf("default deny; allow ioctl if arg1 in " + Scattered(1200), kHostArch));
}

TEST_CASE("rules that Kafel could not fit in a filter are refused") {
  CHECK_THAT(ErrorText(KafelPolicy(SpecOf("allow ioctl if arg1 in " + Scattered(3000)))),
             Has("4096 instructions"));
}

}  // namespace
}  // namespace cordon::testing
