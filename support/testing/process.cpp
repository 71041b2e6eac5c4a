#include "support/testing/process.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/wait.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <thread>

#include <llvm/Support/Program.h>

#include "support/files.h"
#include "support/testing/catch.h"
#include "support/testing/scratch.h"

namespace cordon::testing {
namespace {

// Files rather than pipes, so that no amount of output can block the child.
UniqueFd UnnamedFile(std::string_view content, const ProcessOptions& options) {
  std::string path = std::filesystem::temp_directory_path() / "cordon-stream-XXXXXX";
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

[[noreturn]] void Exec(const std::vector<std::string>& argv, const ProcessOptions& options) {
  for (const auto& [name, value] : options.env) ::setenv(name.c_str(), value.c_str(), 1);
  bool ready = options.cwd.empty() || ::chdir(options.cwd.c_str()) == 0;
  if (const std::optional<uid_t> id = options.user) {
    ready = ready && ::setgroups(0, nullptr) == 0 && ::setgid(*id) == 0 && ::setuid(*id) == 0;
  }
  if (options.before_exec) options.before_exec();
  std::vector<char*> pointers;
  pointers.reserve(argv.size() + 1);
  for (const std::string& word : argv) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  if (ready) ::execvp(pointers[0], pointers.data());
  std::perror(pointers[0]);
  ::_exit(127);
}

}  // namespace

Process::Process(const std::vector<std::string>& argv, const ProcessOptions& options)
    : out_(UnnamedFile("", options)), err_(UnnamedFile("", options)) {
  const UniqueFd input = UnnamedFile(options.input, options);
  pid_ = ::fork();
  if (pid_ < 0) Must(SysError("start", argv.front()));
  if (pid_ > 0) return;
  ::dup2(input.get(), STDIN_FILENO);
  ::dup2(out_.get(), STDOUT_FILENO);
  ::dup2(err_.get(), STDERR_FILENO);
  Exec(argv, options);
}

Process::~Process() {
  if (pid_ <= 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::string Process::OutputSoFar() const { return Content(out_); }

ProcessResult Process::Wait() {
  int status = 0;
  if (::waitpid(std::exchange(pid_, -1), &status, 0) < 0) Must(SysError("wait for", "a child"));
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), Content(out_),
          Content(err_)};
}

ProcessResult Run(const std::vector<std::string>& argv, const ProcessOptions& options) {
  return Process(argv, options).Wait();
}

ProcessResult RunCordon(std::vector<std::string> arguments, const ProcessOptions& options) {
  arguments.insert(arguments.begin(), BuiltPath("cordon"));
  return Run(arguments, options);
}

std::string BuiltPath(const std::string& relative) { return CORDON_BINARY_DIR "/" + relative; }

bool IsOnPath(const std::string& program) {
  return static_cast<bool>(llvm::sys::findProgramByName(program));
}

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace cordon::testing
