// What a call in a detached sandbox costs, beside a whole run, and what its streams cost, beside a
// pipe.
//   tools/bench calls
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "support/child_process.h"
#include "support/files.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon::bench {
namespace {

constexpr int kTurns = 200;
constexpr const char* kPolicy = CORDON_SOURCE_DIR "/policies/examples/shell.cordon";

llvm::Error MeasureStreams(const std::string& folder) {
  const std::string limited = folder + "/output.cordon";
  CORDON_TRY(ReplaceFile(
      limited, "policy p extends std.base { isolation namespace; resources { output 2GiB } }\n",
      0644));
  const auto line = [&](const char* name, const std::string& script) {
    return Contestant{name, {"sh", "-c", script, CORDON_PROGRAM, limited}};
  };
  const std::string source = "head -c 1G /dev/zero";
  const std::string sink = "cat > /dev/null";
  const std::vector<Contestant> contestants = {
      line("a pipe", source + " | " + sink),
      line("out of cordon exec", "$0 exec last -- " + source + " | " + sink),
      line("into cordon exec", source + " | $0 exec last -- sh -c '" + sink + "'"),
      line("under `output`", "$0 run -p $1 -- " + source + " | " + sink)};
  CORDON_ASSIGN(const std::vector<double> times, Compete(contestants, 5));
  std::puts("1 GiB, median of 5 turns (at most 1.50)");
  for (size_t i = 0; i < times.size(); ++i)
    std::printf("  %-20s %7.0f ms  %.2f\n", contestants[i].name.c_str(), times[i],
                times[i] / times[0]);
  return llvm::Error::success();
}

llvm::Error MeasureCalls() {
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
    llvm::Error error = cordon::bench::MeasureCalls();
    if (!error) error = cordon::bench::MeasureStreams(folder);
    CORDON_TRY(
        llvm::joinErrors(std::move(error),
                         cordon::bench::TimeCommand({CORDON_PROGRAM, "stop", "last"}).takeError()));
    return true;
  });
}
