// Starts a program, or a function in a forked child, and waits for it or captures its output.
//
//   CORDON_ASSIGN(const Captured git, Capture({"git", "cat-file", "--batch"}, {}, {.input =
//   name})); if (!git.exit.ok()) return MakeError("git " + git.exit.Describe());
//
// The processes of a sandbox do not start here, because they may not allocate after `clone`.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <llvm/ADT/STLFunctionalExtras.h>

#include "support/error.h"
#include "support/unique_fd.h"

namespace cordon {

using Variables = std::map<std::string, std::string>;

// This process's environment.
Variables OwnVariables();

struct ChildOptions {
  static constexpr int kDevNull = -1;

  // A child in its own group or session is killed with its descendants, but cannot prompt on the
  // terminal, and gets no Ctrl-C from it.
  enum class Group { kCallers, kOwn, kOwnSession };

  std::string name;                      // The program's argv[0], if that is not its path.
  std::optional<Variables> environment;  // The caller's, if absent.
  Variables variables;                   // Added to `environment`, and they override it.
  std::string folder;                    // The working directory. The caller's, if empty.
  // From a number in the child to the caller's descriptor, or to kDevNull. The two sets of numbers
  // may overlap. A standard stream that is not listed stays the caller's.
  std::map<int, int> descriptors;
  bool close_others = false;  // Closes each descriptor above 2 that is not listed.
  Group group = Group::kCallers;
  bool keep_signals = false;  // Otherwise no signal is blocked, and SIGPIPE is not ignored.
  int death_signal = 0;       // The child gets it when the caller dies.
};

// How a child ended.
struct ChildExit {
  int status = 0;  // As `wait` gives it.
  rusage usage{};

  bool ok() const { return status == 0; }
  int ShellCode() const;         // 128+N for signal N.
  std::string Describe() const;  // "exited with status 1" or "was killed by signal 9".
};

// Owns a child. The destructor kills it and waits for it, unless someone has waited already. That
// may be the monitor, which waits for any child: a pidfd keeps a reused id from getting the signal.
class ChildProcess {
 public:
  // A first word without a slash names a tool. FindTool finds it, and its PATH is kSystemPath.
  // Fails if the program could not be executed.
  static llvm::Expected<ChildProcess> Spawn(const std::vector<std::string>& words,
                                            const ChildOptions& options = {});

  // The child exits with what `body` returns, or with 127 if the options could not be applied. It
  // runs none of the caller's destructors. The caller must have one thread.
  static llvm::Expected<ChildProcess> Fork(llvm::function_ref<int()> body,
                                           const ChildOptions& options = {});

  ChildProcess(ChildProcess&& other) noexcept { *this = std::move(other); }
  ChildProcess& operator=(ChildProcess&& other) noexcept;
  ~ChildProcess();

  pid_t pid() const { return pid_; }          // -1 after Wait or Release.
  int pidfd() const { return pidfd_.get(); }  // Readable when the child has ended.

  // Signals the child, and its group if it has its own. False if it was already waited for.
  bool Signal(int signal) const;

  llvm::Expected<ChildExit> Wait();

  // Whether the child ends within `limit`. Wait then returns at once.
  bool EndsWithin(std::chrono::milliseconds limit) const;

  // Lets the child run on without an owner.
  pid_t Release() { return std::exchange(pid_, -1); }

 private:
  ChildProcess(pid_t pid, const ChildOptions& options);

  pid_t pid_ = -1;
  UniqueFd pidfd_;
  bool leads_group_ = false;
};

struct CaptureOptions {
  std::string_view input;
  bool merge_errors = false;    // Standard error goes to `out` too.
  size_t max_bytes = 64 << 20;  // For each stream.
  std::optional<std::chrono::milliseconds> time_limit;
};

struct Captured {
  // The limit for which the child was killed. The output up to that limit is kept.
  enum class Limit { kNone, kTime, kSize };

  ChildExit exit;
  Limit exceeded = Limit::kNone;
  std::string out;
  std::string err;

  bool ok() const { return exit.ok() && exceeded == Limit::kNone; }
};

// Runs a program to its end. A standard stream that `options.descriptors` lists is not captured, so
// `{{2, 2}}` shows the errors to the user. A daemon that the program leaves is not waited for.
llvm::Expected<Captured> Capture(const std::vector<std::string>& words, ChildOptions options = {},
                                 const CaptureOptions& capture = {});

// Runs `body` in a forked child, and returns its error. If the child dies or executes a program
// that fails, the error is what it printed, or else how it ended.
llvm::Error RunInChild(llvm::function_ref<llvm::Error()> body, ChildOptions options = {});

// A file in memory that holds `content`, open at its start. It can be a child's input or output.
llvm::Expected<UniqueFd> MemoryFile(std::string_view content = {});

}  // namespace cordon
