// Runs real programs from tests.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/child_process.h"
#include "support/unique_fd.h"

namespace cordon::testing {

struct ProcessOptions {
  std::string cwd;
  std::map<std::string, std::string> env;  // Added to the test's own environment.
  std::string input;
  std::optional<uid_t> user;          // Its group has the same number. Needs root.
  std::function<void()> before_exec;  // Runs in the child.
};

struct ProcessResult {
  int status = 0;  // As a shell gives it: 128+N for signal N.
  std::string out;
  std::string err;
};

// A running program. It is killed if nobody has waited for it.
class Process {
 public:
  explicit Process(const std::vector<std::string>& argv, const ProcessOptions& options = {});

  pid_t pid() const { return child_.pid(); }
  std::string OutputSoFar() const;
  ProcessResult Wait();

 private:
  UniqueFd out_;
  UniqueFd err_;
  ChildProcess child_;
};

ProcessResult Run(const std::vector<std::string>& argv, const ProcessOptions& options = {});

// Runs the built `cordon`.
ProcessResult RunCordon(std::vector<std::string> arguments, const ProcessOptions& options = {});

// A path in the build tree, such as "cordon".
std::string BuiltPath(const std::string& relative);

bool IsOnPath(const std::string& program);

// Polls until `condition` holds. Gives up, with false, after half a minute.
bool Eventually(const std::function<bool()>& condition);

}  // namespace cordon::testing
