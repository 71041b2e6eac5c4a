// Spawn and Fork set up a child with the same code. Spawn uses vfork, as posix_spawn does, because
// posix_spawn cannot set a death signal.
#include "support/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <climits>
#include <llvm/Support/Errno.h>

#include "support/c_strings.h"
#include "support/files.h"
#include "support/search_path.h"
#include "support/text.h"

namespace cordon {
namespace {

constexpr int kCannotStart = 127;

// The constructor runs in the parent and does all the allocation. Apply runs in the child.
class ChildSetup {
 public:
  ChildSetup(const ChildOptions& options, Variables variables)
      : options_(options), moves_(options.descriptors.begin(), options.descriptors.end()) {
    if (options.environment || !variables.empty()) {
      variables.merge(options.environment ? Variables(*options.environment) : OwnVariables());
      for (const auto& [name, value] : variables) entries_.push_back(name + "=" + value);
      pointers_ = CStrings(entries_);
    }
    // With SIGCHLD ignored, which a program inherits, the kernel would discard the child's status.
    if (struct sigaction now; ::sigaction(SIGCHLD, nullptr, &now) == 0 && now.sa_handler == SIG_IGN)
      ::signal(SIGCHLD, SIG_DFL);
  }

  char** environment() { return pointers_.empty() ? environ : pointers_.data(); }

  // Leaves the cause of a failure in errno.
  bool Apply() {
    if (options_.death_signal != 0 &&
        (::prctl(PR_SET_PDEATHSIG, options_.death_signal) != 0 || ::getppid() != parent_)) {
      return false;
    }
    if (options_.group == ChildOptions::Group::kOwn && ::setpgid(0, 0) != 0) return false;
    if (options_.group == ChildOptions::Group::kOwnSession && ::setsid() < 0) return false;
    if (!options_.keep_signals) {
      ::signal(SIGPIPE, SIG_DFL);
      sigset_t none;
      ::sigemptyset(&none);
      ::sigprocmask(SIG_SETMASK, &none, nullptr);
    }
    return MoveDescriptors() && (options_.folder.empty() || ::chdir(options_.folder.c_str()) == 0);
  }

 private:
  bool MoveDescriptors() {
    // Each source first gets a copy above every target, so that no move overwrites a later source.
    const int above = moves_.empty() ? 0 : moves_.back().first + 1;
    for (auto& [target, source] : moves_) {
      if (source == ChildOptions::kDevNull) continue;
      source = ::fcntl(source, F_DUPFD_CLOEXEC, above);
      if (source < 0) return false;
    }
    unsigned first_other = STDERR_FILENO + 1;
    for (auto [target, source] : moves_) {
      if (source == ChildOptions::kDevNull) source = ::open("/dev/null", O_RDWR);
      if (::dup2(source, target) < 0) return false;
      if (source != target) ::close(source);
      if (options_.close_others && std::cmp_greater(target, first_other))
        ::close_range(first_other, target - 1, 0);
      first_other = std::max<unsigned>(first_other, target + 1);
    }
    return !options_.close_others || ::close_range(first_other, ~0U, 0) == 0;
  }

  const ChildOptions& options_;
  pid_t parent_ = ::getpid();
  std::vector<std::pair<int, int>> moves_;  // Sorted by target.
  std::vector<std::string> entries_;
  std::vector<char*> pointers_;
};

// The child shares the caller's memory until it executes, so it can write to `error`.
[[gnu::noinline]] pid_t StartProgram(ChildSetup& setup, const char* path, char** argv,
                                     volatile int& error) {
  // NOLINTBEGIN(*vfork,*Vfork,bugprone-unsafe-functions): the child makes only syscalls.
  const pid_t pid = ::vfork();
  if (pid == 0) {
    if (setup.Apply()) ::execve(path, argv, setup.environment());
    error = errno;
    ::_exit(kCannotStart);
  }
  // NOLINTEND(*vfork,*Vfork,bugprone-unsafe-functions)
  return pid;
}

int MillisecondsUntil(std::chrono::steady_clock::time_point deadline) {
  const auto left = deadline - std::chrono::steady_clock::now();
  return static_cast<int>(
      std::clamp<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(left).count(), 0, INT_MAX));
}

// Reads what a pipe holds now, up to just over `max_bytes` in all. Closes the pipe at its end.
void DrainPipe(UniqueFd& pipe, std::string& text, size_t max_bytes) {
  std::array<char, 16384> buffer;
  while (pipe && text.size() <= max_bytes) {
    const ssize_t count = ::read(pipe.get(), buffer.data(), buffer.size());
    if (count < 0) return;
    if (count == 0) pipe.Reset();
    text.append(buffer.data(), count);
  }
}

llvm::Expected<Captured> CaptureStarted(
    llvm::function_ref<llvm::Expected<ChildProcess>(const ChildOptions&)> start,
    ChildOptions options, const CaptureOptions& capture) {
  CORDON_ASSIGN(const UniqueFd input, MemoryFile(capture.input));
  std::array<UniqueFd, 2> readers;
  std::array<UniqueFd, 2> writers;
  for (size_t i = 0; i < readers.size(); ++i) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return SysError("create", "a pipe");
    readers[i].Reset(ends[0]);
    writers[i].Reset(ends[1]);
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }
  options.descriptors.insert({{STDIN_FILENO, input.get()},
                              {STDOUT_FILENO, writers[0].get()},
                              {STDERR_FILENO, writers[capture.merge_errors ? 0 : 1].get()}});
  CORDON_ASSIGN(ChildProcess child, start(options));
  writers = {};

  const auto deadline = capture.time_limit ? std::chrono::steady_clock::now() + *capture.time_limit
                                           : std::chrono::steady_clock::time_point::max();
  Captured result;
  // A kernel such as gVisor's has no pidfds. There, the child counts as ended when its pipes close.
  for (bool running = true; running && (readers[0] || readers[1] || child.pidfd() >= 0);) {
    std::array<pollfd, 3> waits = {
        {{child.pidfd(), POLLIN}, {readers[0].get(), POLLIN}, {readers[1].get(), POLLIN}}};
    if (::poll(waits.data(), waits.size(), MillisecondsUntil(deadline)) < 0 && errno != EINTR)
      return SysError("wait for", "a process");
    running = waits[0].revents == 0;
    DrainPipe(readers[0], result.out, capture.max_bytes);
    DrainPipe(readers[1], result.err, capture.max_bytes);
    if (std::max(result.out.size(), result.err.size()) > capture.max_bytes) {
      result.exceeded = Captured::Limit::kSize;
    } else if (running && MillisecondsUntil(deadline) == 0) {
      result.exceeded = Captured::Limit::kTime;
    } else {
      continue;
    }
    child.Signal(SIGKILL);
    break;
  }
  for (std::string* const text : {&result.out, &result.err})
    text->resize(std::min(text->size(), capture.max_bytes));
  CORDON_ASSIGN(result.exit, child.Wait());
  return result;
}

}  // namespace

Variables OwnVariables() {
  Variables variables;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const auto [name, value] = llvm::StringRef(*entry).split('=');
    variables.emplace(name.str(), value.str());
  }
  return variables;
}

int ChildExit::ShellCode() const {
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

std::string ChildExit::Describe() const {
  return WIFSIGNALED(status) ? "was killed by signal " + std::to_string(WTERMSIG(status))
                             : "exited with status " + std::to_string(WEXITSTATUS(status));
}

llvm::Expected<ChildProcess> ChildProcess::Spawn(const std::vector<std::string>& words,
                                                 const ChildOptions& options) {
  std::optional<std::string> path = words.front();
  Variables variables = options.variables;
  if (path->find('/') == std::string::npos) {
    path = FindTool(words.front());
    if (!path) return MakeError(Quoted(words.front()) + " is not in any of " + kSystemPath);
    variables.emplace("PATH", kSystemPath);
  }
  std::vector<std::string> arguments = words;
  if (!options.name.empty()) arguments.front() = options.name;
  std::vector<char*> argv = CStrings(arguments);
  ChildSetup setup(options, std::move(variables));
  volatile int error = 0;
  const pid_t pid = StartProgram(setup, path->c_str(), argv.data(), error);
  if (pid < 0) return SysError("start", *path);
  ChildProcess child(pid, options);
  if (error != 0) return SysError("start", *path, error);
  return child;
}

llvm::Expected<ChildProcess> ChildProcess::Fork(llvm::function_ref<int()> body,
                                                const ChildOptions& options) {
  ChildSetup setup(options, options.variables);
  const pid_t pid = ::fork();
  if (pid < 0) return SysError("start", "a process");
  if (pid > 0) return ChildProcess(pid, options);
  environ = setup.environment();
  ::_exit(setup.Apply() ? body() : kCannotStart);
}

ChildProcess::ChildProcess(pid_t pid, const ChildOptions& options)
    : pid_(pid),
      pidfd_(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))),
      leads_group_(options.group != ChildOptions::Group::kCallers) {}

ChildProcess& ChildProcess::operator=(ChildProcess&& other) noexcept {
  std::swap(pid_, other.pid_);
  std::swap(pidfd_, other.pidfd_);
  std::swap(leads_group_, other.leads_group_);
  return *this;
}

ChildProcess::~ChildProcess() {
  if (Signal(SIGKILL)) llvm::consumeError(Wait().takeError());
}

bool ChildProcess::Signal(int signal) const {
  if (pid_ < 0 || (pidfd_ && ::syscall(SYS_pidfd_send_signal, pidfd_.get(), 0, nullptr, 0) != 0))
    return false;
  // Nobody has waited for the child, so its id is still its own. It may not have made its group
  // yet, or may have left it.
  if (leads_group_ && ::kill(-pid_, signal) == 0 && ::getpgid(pid_) == pid_) return true;
  return ::kill(pid_, signal) == 0;
}

llvm::Expected<ChildExit> ChildProcess::Wait() {
  CORDON_CHECK(pid_ > 0, "a child is waited for once");
  const pid_t pid = Release();
  ChildExit exit;
  if (llvm::sys::RetryAfterSignal(-1, ::wait4, pid, &exit.status, 0, &exit.usage) < 0)
    return SysError("wait for", "a process");
  return exit;
}

bool ChildProcess::EndsWithin(std::chrono::milliseconds limit) const {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  pollfd ended{pidfd_.get(), POLLIN};
  return llvm::sys::RetryAfterSignal(
             -1, [&] { return ::poll(&ended, 1, MillisecondsUntil(deadline)); }) > 0;
}

llvm::Expected<Captured> Capture(const std::vector<std::string>& words, ChildOptions options,
                                 const CaptureOptions& capture) {
  const auto start = [&](const ChildOptions& all) { return ChildProcess::Spawn(words, all); };
  return CaptureStarted(start, std::move(options), capture);
}

llvm::Error RunInChild(llvm::function_ref<llvm::Error()> body, ChildOptions options) {
  const auto report = [&] {
    const std::string failure = llvm::toString(body());
    llvm::consumeError(WriteAll(STDERR_FILENO, failure, "a pipe"));
    return failure.empty() ? 0 : 1;
  };
  const auto start = [&](const ChildOptions& all) { return ChildProcess::Fork(report, all); };
  CORDON_ASSIGN(const Captured child,
                CaptureStarted(start, std::move(options), {.merge_errors = true}));
  if (child.ok()) return llvm::Error::success();
  const llvm::StringRef said = llvm::StringRef(child.out).trim();
  return MakeError(said.empty() ? "a child process " + child.exit.Describe() : said.str());
}

llvm::Expected<UniqueFd> MemoryFile(std::string_view content) {
  UniqueFd file(::memfd_create("cordon", MFD_CLOEXEC));
  if (!file) return SysError("create", "a file in memory");
  CORDON_TRY(WriteAll(file.get(), content, "a file in memory"));
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

}  // namespace cordon
