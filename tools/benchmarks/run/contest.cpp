#include "tools/benchmarks/run/contest.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

namespace cordon::bench {

llvm::Expected<double> TimeCommand(const std::vector<std::string>& command,
                                   const std::string& output) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0644);
  const auto start = std::chrono::steady_clock::now();
  pid_t child = -1;
  const int error = ::posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SysError("start", command.front(), error);
  int status = 0;
  ::waitpid(child, &status, 0);
  while (::wait(nullptr) > 0) {
  }
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  if (status != 0) return MakeError(command.front() + " failed");
  return time.count();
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

}  // namespace cordon::bench
