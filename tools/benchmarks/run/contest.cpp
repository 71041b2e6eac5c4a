#include "tools/benchmarks/run/contest.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "support/folders.h"
#include "support/search_path.h"

namespace cordon::bench {

llvm::Expected<Timed> TimeProgram(std::vector<std::string> command, const std::string& output,
                                  int errors) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // A peer may be anywhere on PATH.
  if (!command.front().starts_with('/'))
    command.front() = FindOnPath(command.front()).value_or(command.front());
  const UniqueFd file(::open(output.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!file) return SysError("create", output);
  const ChildOptions options{.descriptors = {{STDIN_FILENO, ChildOptions::kDevNull},
                                             {STDOUT_FILENO, file.get()},
                                             {STDERR_FILENO, errors}}};
  const auto start = std::chrono::steady_clock::now();
  CORDON_ASSIGN(ChildProcess child, ChildProcess::Spawn(command, options));
  CORDON_ASSIGN(const ChildExit exit, child.Wait());
  while (::wait(nullptr) > 0) {
  }
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  return Timed{time.count(), exit};
}

llvm::Expected<double> TimeCommand(const std::vector<std::string>& command,
                                   const std::string& output) {
  CORDON_ASSIGN(const Timed run, TimeProgram(command, output));
  if (!run.exit.ok()) return MakeError(command.front() + " failed");
  return run.milliseconds;
}

llvm::Expected<std::vector<double>> Compete(const std::vector<Contestant>& contestants, int turns) {
  std::vector<std::vector<double>> times(contestants.size());
  for (int turn = -1; turn < turns; ++turn) {
    for (size_t step = 0; step < contestants.size(); ++step) {
      // Each turn starts elsewhere, so that nobody always follows the same neighbour.
      const size_t i = (step + turn + 1) % contestants.size();
      if (contestants[i].before) contestants[i].before();
      CORDON_ASSIGN(const double time, TimeCommand(contestants[i].command));
      if (turn >= 0) times[i].push_back(time);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[each.size() / 2]);
  }
  return medians;
}

int RunBenchmark(llvm::function_ref<llvm::Expected<bool>(const std::string& folder)> measure) {
  // /tmp is often in memory.
  llvm::Expected<TemporaryFolder> folder = TemporaryFolder::Make("/var/tmp", "cordon-bench-");
  llvm::Expected<bool> met = folder ? measure(folder->path()) : folder.takeError();
  if (met) return *met ? 0 : 1;
  std::fprintf(stderr, "error: %s\n", llvm::toString(met.takeError()).c_str());
  return 2;
}

}  // namespace cordon::bench
