// What a call in a detached sandbox costs, beside a whole run, and what its streams cost, beside a
// pipe.
//   tools/bench calls
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "runtime-enforcer/commands/calls/call_client.h"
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

// What a program that stays connected pays, such as `cordon serve`.
llvm::Error MeasureClient() {
  using Clock = std::chrono::steady_clock;
  CORDON_ASSIGN(const std::string run, enforcer::FindDetached("last"));
  enforcer::EventLoop loop;
  const auto spawn = []() -> llvm::Error {
    CORDON_ASSIGN(ChildProcess child,
                  ChildProcess::Spawn({"/usr/bin/true"}, {.environment = Variables()}));
    return child.Wait().takeError();
  };
  const auto call = [&]() -> llvm::Error {
    bool has_ended = false;
    const auto ended = [&](llvm::Expected<enforcer::RunReport> report) {
      has_ended = true;
      return report.takeError();
    };
    CORDON_ASSIGN(const auto client,
                  enforcer::CallClient::Start(loop, run, {.command = {"true"}}, {.ended = ended}));
    client->CloseInput();
    while (!has_ended) CORDON_TRY(loop.RunOnce());
    return llvm::Error::success();
  };
  const std::array<llvm::function_ref<llvm::Error()>, 2> ways = {spawn, call};
  std::array<std::vector<double>, 2> times;
  for (int turn = 0; turn < 10 * kTurns; ++turn) {
    const Clock::time_point start = Clock::now();
    CORDON_TRY(ways.at(turn % 2)());
    times.at(turn % 2).push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  for (std::vector<double>& each : times) std::ranges::sort(each);
  const double bare = times[0][times[0].size() / 2];
  const double confined = times[1][times[1].size() / 2];
  std::printf("  %-20s %7.2f ms\n  %-20s %7.2f ms  %.2f\n", "a bare process", bare,
              "a client's call", confined, confined / bare);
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
    if (!error) error = cordon::bench::MeasureClient();
    if (!error) error = cordon::bench::MeasureStreams(folder);
    CORDON_TRY(
        llvm::joinErrors(std::move(error),
                         cordon::bench::TimeCommand({CORDON_PROGRAM, "stop", "last"}).takeError()));
    return true;
  });
}
