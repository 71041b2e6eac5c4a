// What a call in a detached sandbox costs, beside a whole run.
//   tools/bench calls
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/child_process.h"
#include "support/folders.h"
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
  const llvm::ExitOnError must("error: ", 2);
  // /tmp is often in memory.
  const cordon::TemporaryFolder folder =
      must(cordon::TemporaryFolder::Make("/var/tmp", "cordon-bench-"));
  ::setenv("CORDON_HOME", folder.path().c_str(), 1);
  // Not TimeCommand, which would wait for the sandbox to end.
  if (!must(cordon::Capture({CORDON_PROGRAM, "run", "-p", cordon::bench::kPolicy, "--detach"},
                            {.descriptors = {{2, 2}}}))
           .ok())
    return 2;
  llvm::Error error = cordon::bench::Measure();
  error = llvm::joinErrors(
      std::move(error), cordon::bench::TimeCommand({CORDON_PROGRAM, "stop", "last"}).takeError());
  if (!error) return 0;
  std::fprintf(stderr, "error: %s\n", llvm::toString(std::move(error)).c_str());
  return 2;
}
