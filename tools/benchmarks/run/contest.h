// Times whole commands against each other, in turns, so that the machine's noise falls on all.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/child_process.h"
#include "support/error.h"

namespace cordon::bench {

struct Timed {
  double milliseconds = 0;
  ChildExit exit;
};

// Runs a program until it and all that it started have ended. `output` is a path.
llvm::Expected<Timed> TimeProgram(std::vector<std::string> command, const std::string& output,
                                  int errors = STDERR_FILENO);

struct Contestant {
  std::string name;
  std::vector<std::string> command;
  std::function<void()> before;  // Not timed.
};

// Runs the command with its output in the file `output`, and waits for its last descendant.
// Returns milliseconds. Any status but 0 is an error.
llvm::Expected<double> TimeCommand(const std::vector<std::string>& command,
                                   const std::string& output = "/dev/null");

// The median time of each, after one turn that is not counted.
llvm::Expected<std::vector<double>> Compete(const std::vector<Contestant>& contestants, int turns);

// A benchmark's `main`. `measure` gets a new folder on disk, and says whether all targets were met.
int RunBenchmark(llvm::function_ref<llvm::Expected<bool>(const std::string& folder)> measure);

}  // namespace cordon::bench
