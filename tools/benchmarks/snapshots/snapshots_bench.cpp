// What saving a sandbox with 10,000 changed files costs, beside `cp -a`, and what starting 100
// sandboxes from it costs, beside starting empty ones.
//   tools/bench snapshots
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "support/child_process.h"
#include "support/files.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon::bench {
namespace {

constexpr int kTurns = 3;
constexpr double kMostForkMilliseconds = 1000;

// In the scripts, $0 is `cordon`. Not TimeCommand, which would wait for the sandboxes to end.
llvm::Expected<double> TimeScript(const std::string& script) {
  const auto start = std::chrono::steady_clock::now();
  CORDON_ASSIGN(const Captured run, Capture({"sh", "-ec", script, CORDON_PROGRAM}));
  if (!run.ok()) return MakeError(script + ": " + run.err);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

struct Step {
  const char* name;  // Null if it is not reported.
  const char* script;
};

constexpr std::array kSteps = std::to_array<Step>({
    {nullptr, R"($0 run -p p.cordon --detach > run
       $0 exec $(cat run) -- sh -c 'for d in $(seq 50); do for top in /w /tmp; do
         mkdir $top/$d; head -c 100K /dev/urandom | split -b 1K - $top/$d/; done; done')"},
    {"the first snapshot", "$0 snapshot save $(cat run)"},
    {nullptr, "$0 exec $(cat run) -- sh -c 'echo >> /w/1/aa; echo >> /tmp/1/aa'"},
    {"a second, of two files", "$0 snapshot save $(cat run) --name s"},
    {"cp -a of the same files", "cp -a store/snapshots/layers copy"},
    {"100 empty sandboxes", "seq 100 | xargs -P $(nproc) -I% $0 run -p p.cordon --detach > runs"},
    {nullptr, "xargs -n 1 $0 stop < runs"},
    {"100 forks", "seq 100 | xargs -P $(nproc) -I% $0 run -p p.cordon --detach --from s > runs"},
    {nullptr, R"sh(test $($0 exec $(tail -n 1 runs) -- find /w /tmp -type f | wc -l) = 10000)sh"},
    {"stopping the forks", "xargs -n 1 -P $(nproc) $0 stop < runs"},
    {"a roll-back", "$0 snapshot rollback $(cat run)"},
    {nullptr, "$0 stop last; rm -rf copy store/snapshots store/changes"},
});

llvm::Expected<bool> Measure(const std::string& folder) {
  ::setenv("CORDON_HOME", (folder + "/store").c_str(), 1);
  CORDON_TRY(MakeDirectories(folder + "/w", 0755));
  if (::chdir(folder.c_str()) != 0) return SysError("enter", folder);
  CORDON_TRY(ReplaceFile(
      "p.cordon",
      R"(policy p extends std.base { isolation namespace; mounts { overlay "w" at "/w" } })",
      0644));
  std::array<std::array<double, kTurns>, kSteps.size()> times{};
  for (int turn = 0; turn < kTurns; ++turn) {
    for (size_t i = 0; i < kSteps.size(); ++i) {
      CORDON_ASSIGN(times[i][turn], TimeScript(kSteps[i].script));
    }
  }
  std::printf("10,000 files of 1 KiB, half in an overlay and half in /tmp; median of %d turns\n",
              kTurns);
  bool met = true;
  for (size_t i = 0; i < kSteps.size(); ++i) {
    if (kSteps[i].name == nullptr) continue;
    std::ranges::sort(times[i]);
    const double median = times[i][kTurns / 2];
    const bool has_target = kSteps[i].name == std::string_view("100 forks");
    std::printf("  %-24s %7.0f ms%s\n", kSteps[i].name, median,
                has_target ? "  (at most 1000)" : "");
    met &= !has_target || median <= kMostForkMilliseconds;
  }
  return met;
}

}  // namespace
}  // namespace cordon::bench

int main() { return cordon::bench::RunBenchmark(cordon::bench::Measure); }
