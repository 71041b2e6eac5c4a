// Both back ends against the reference evaluator, and so against each other, on generated policies.
#include <linux/seccomp.h>

#include "compiler/bpf/compile.h"
#include "compiler/bpf/interpret.h"
#include "compiler/bpf/testing/specs.h"
#include "support/testing/catch.h"

namespace cordon::testing {
namespace {

// CORDON_SEEDS asks for a longer search.
unsigned Seeds(unsigned usual) {
  const char* asked = std::getenv("CORDON_SEEDS");
  return asked != nullptr ? std::stoul(asked) : usual;
}

TEST_CASE("generated policies compile to what the reference evaluator says") {
  for (unsigned seed = 0; seed < Seeds(150); ++seed) {
    CAPTURE(seed);
    const FilterSpec spec = RandomSpec(seed);
    const BpfProgram program = Must(CompileFilter(spec));
    REQUIRE_THAT(FirstDisagreement(program, spec, BoundaryProbes(spec, 100)), Catch::Equals(""));
  }
}

TEST_CASE("libseccomp's filter agrees with ours, or it names the call that it cannot express") {
  unsigned compared = 0;
  for (unsigned seed = 0; seed < Seeds(60); ++seed) {
    CAPTURE(seed);
    const FilterSpec spec = RandomSpec(seed);
    llvm::Expected<BpfProgram> theirs = CompileFilter(spec, FilterBackend::kLibseccomp);
    if (!theirs) {
      const std::string refusal = ErrorText(theirs.takeError());
      CHECK_THAT(refusal, Catch::StartsWith("libseccomp cannot express"));
      continue;
    }
    ++compared;
    const BpfProgram ours = Must(CompileFilter(spec));
    CHECK(ours.size() <= theirs->size());
    CHECK(std::ranges::all_of(BoundaryProbes(spec, 100), [&](const SyscallProbe& probe) {
      return RunBpf(ours, probe).value == RunBpf(*theirs, probe).value;
    }));
  }
  CHECK(compared >= Seeds(60) / 3);
}

}  // namespace
}  // namespace cordon::testing
