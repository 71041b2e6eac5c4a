// What a call in a detached sandbox costs, beside a whole run.
//   tools/bench calls
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/child_process.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon::bench {
namespace {

constexpr int kTurns = 200;
constexpr const char* kPolicy = CORDON_SOURCE_DIR "/policies/examples/shell.cordon";

llvm::Error Measure() {
  const std::vector<Contestant> contestants = {
      {"cordon run", {CORDON_PROGRAM, "run", "-p", kPolicy, "--", "true"}},
      {"cordon exec", {CORDON_PROGRAM, "exec", "last", "--", "true"}},
      {"cordon exec --time", {CORDON_PROGRAM, "exec", "last", "--time", "1m", "--", "true"}}};
  CORDON_ASSIGN(const std::vector<double> times, Compete(contestants, kTurns));
  std::printf("Median of %d turns\n", kTurns);
  for (size_t i = 0; i < times.size(); ++i)
    std::printf("  %-20s %7.2f ms\n", contestants[i].name.c_str(), times[i]);
  return llvm::Error::success();
}

}  // namespace
}  // namespace cordon::bench

int main() {
  return cordon::bench::RunBenchmark([&](const std::string& folder) -> llvm::Expected<bool> {
    ::setenv("CORDON_HOME", folder.c_str(), 1);
    // Not TimeCommand, which would wait for the sandbox to end.
    CORDON_ASSIGN(
        const cordon::Captured started,
        cordon::Capture({CORDON_PROGRAM, "run", "-p", cordon::bench::kPolicy, "--detach"}));
    if (!started.ok()) return cordon::MakeError(started.err);
    llvm::Error error = cordon::bench::Measure();
    CORDON_TRY(
        llvm::joinErrors(std::move(error),
                         cordon::bench::TimeCommand({CORDON_PROGRAM, "stop", "last"}).takeError()));
    return true;
  });
}
