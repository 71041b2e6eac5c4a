#include "support/testing/process.h"

#include <fcntl.h>
#include <grp.h>

#include <chrono>
#include <thread>

#include "support/c_strings.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/search_path.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::testing {
namespace {

// Files rather than pipes, so that no amount of output can block the child.
UniqueFd UnnamedFile(std::string_view content, const ProcessOptions& options) {
  std::string path = TemporaryRoot() + "/cordon-stream-XXXXXX";
  UniqueFd file(::mkostemp(path.data(), O_CLOEXEC | O_APPEND));
  if (!file) Must(SysError("create", path));
  ::unlink(path.c_str());
  if (options.user && ::fchown(file.get(), *options.user, *options.user) != 0) {
    Must(SysError("give away", path));
  }
  Must(WriteAll(file.get(), content, path));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string Content(const UniqueFd& file) {
  return Read("/proc/self/fd/" + std::to_string(file.get()));
}

int Exec(const std::vector<std::string>& argv, const ProcessOptions& options) {
  const std::optional<uid_t> id = options.user;
  const bool ready =
      !id || (::setgroups(0, nullptr) == 0 && ::setgid(*id) == 0 && ::setuid(*id) == 0);
  if (options.before_exec) options.before_exec();
  const std::vector<char*> pointers = CStrings(argv);
  if (ready) ::execvp(pointers[0], pointers.data());
  std::perror(pointers[0]);
  return 127;
}

}  // namespace

Process::Process(const std::vector<std::string>& argv, const ProcessOptions& options)
    : out_(UnnamedFile("", options)),
      err_(UnnamedFile("", options)),
      child_(Must(ChildProcess::Fork(
          [&] { return Exec(argv, options); },
          {.variables = options.env,
           .folder = options.cwd,
           .descriptors = {{STDIN_FILENO, UnnamedFile(options.input, options).get()},
                           {STDOUT_FILENO, out_.get()},
                           {STDERR_FILENO, err_.get()}},
           .keep_signals = true}))) {}

std::string Process::OutputSoFar() const { return Content(out_); }

ProcessResult Process::Wait() {
  return {Must(child_.Wait()).ShellCode(), Content(out_), Content(err_)};
}

ProcessResult Run(const std::vector<std::string>& argv, const ProcessOptions& options) {
  return Process(argv, options).Wait();
}

ProcessResult RunCordon(std::vector<std::string> arguments, const ProcessOptions& options) {
  arguments.insert(arguments.begin(), BuiltPath("cordon"));
  return Run(arguments, options);
}

std::string BuiltPath(const std::string& relative) { return CORDON_BINARY_DIR "/" + relative; }

bool IsOnPath(const std::string& program) { return FindOnPath(program).has_value(); }

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace cordon::testing
