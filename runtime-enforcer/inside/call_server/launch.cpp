#include "runtime-enforcer/inside/call_server/launch.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <ranges>
#include <set>

#include <climits>

#include "support/c_strings.h"

namespace cordon::enforcer::calls {
namespace {

using How = Ended::How;

// The child's stack. For a script without "#!", execvp also copies the arguments' addresses there.
constexpr size_t kStackBytes = 64 << 10;

// All that the child needs. It shares the server's memory, so it must not allocate.
struct Child {
  const Start& start;
  std::vector<char*> argv;
  std::array<UniqueFd, 3> streams;  // One that is missing is the same as the one before it.
  UniqueFd report;
};

bool OpenPipe(UniqueFd& reader, UniqueFd& writer, int flags = 0) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC | flags) != 0) return false;
  reader.Reset(ends[0]);
  writer.Reset(ends[1]);
  return true;
}

bool OpenPipes(Child& child, Launched& ours) {
  if (!OpenPipe(child.streams[0], ours.input) || !OpenPipe(ours.output, child.streams[1]) ||
      !OpenPipe(ours.errors, child.streams[2])) {
    return false;
  }
  if (child.start.joins_output) child.streams[2].Reset();
  for (const UniqueFd* const end : {&ours.input, &ours.output, &ours.errors})
    ::fcntl(end->get(), F_SETFL, O_NONBLOCK);
  return true;
}

bool OpenTerminal(Child& child, Launched& ours) {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  ours.output.Reset(::open("/dev/ptmx", kFlags | O_NONBLOCK));
  const int master = ours.output.get();
  const int unlocked = 0;
  unsigned number = 0;
  const winsize size{child.start.terminal->rows, child.start.terminal->columns};
  if (!ours.output || ::ioctl(master, TIOCSPTLCK, &unlocked) != 0 ||
      ::ioctl(master, TIOCGPTN, &number) != 0 || ::ioctl(master, TIOCSWINSZ, &size) != 0) {
    return false;
  }
  child.streams[0].Reset(::open(("/dev/pts/" + std::to_string(number)).c_str(), kFlags));
  if (child.streams[0]) ours.input.Reset(::fcntl(master, F_DUPFD_CLOEXEC, 3));
  return static_cast<bool>(ours.input);
}

// The server's own variables, which are the policy's, and then the call's.
std::vector<char*> VariablesOf(const Start& start) {
  const auto name_of = [](std::string_view text) { return text.substr(0, text.find('=')); };
  std::set<std::string_view> names;
  for (const std::string& variable : start.variables) names.insert(name_of(variable));
  std::vector<char*> all;
  for (char** own = environ; *own != nullptr; ++own) {
    if (names.insert(name_of(*own)).second) all.push_back(*own);
  }
  static std::string usual_terminal = "TERM=xterm";
  if (start.terminal && !names.contains("TERM")) all.push_back(usual_terminal.data());
  const std::vector<char*> added = CStrings(start.variables);
  all.insert(all.end(), added.begin(), added.end());
  return all;
}

// Like execvp. But the monitor stops each execve, which costs more than a look, so a folder of PATH
// that lacks the program is tried only at last. The monitor can then tell if a rule is the cause.
void ExecuteOnPath(char* const* argv) {
  const std::string_view name = argv[0];
  const char* const folders = std::getenv("PATH");
  if (folders == nullptr || name.empty() || name.find('/') != std::string_view::npos)
    return void(::execvp(argv[0], argv));
  std::array<char, PATH_MAX> path;
  int error = ENOENT;
  for (const bool is_last_try : {false, true}) {
    for (const auto part : std::views::split(std::string_view(folders), ':')) {
      const std::string_view folder =
          part.empty() ? "." : std::string_view(&part.front(), part.size());
      if (folder.size() + name.size() + 2 > path.size()) continue;
      char* const slash = std::ranges::copy(folder, path.data()).out;
      *slash = '/';
      *std::ranges::copy(name, slash + 1).out = '\0';
      struct stat status;
      // Most programs are in /usr/bin, so a look there would be wasted.
      const bool lacks =
          folder != "/usr/bin" && ::stat(path.data(), &status) != 0 && errno == ENOENT;
      if (lacks != is_last_try) continue;
      ::execvp(path.data(), argv);
      if (errno != ENOENT && errno != ENOTDIR && errno != EACCES) return;
      if (errno == EACCES) error = EACCES;
    }
  }
  errno = error;
}

// Returns only on failure, with errno set. The mark comes first, so that all else is the call's.
How Execute(const Child& child) {
  const Start& start = child.start;
  if (!MarkAsCall(start.call, start.mark) || ::setsid() < 0) return How::kNoProcess;
  int source = -1;
  for (int stream = 0; stream < 3; ++stream) {
    if (child.streams[stream]) source = child.streams[stream].get();
    if (::dup3(source, stream, 0) < 0) return How::kNoProcess;
  }
  if (start.terminal && ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) != 0) return How::kNoTerminal;
  if (!start.folder.empty() && ::chdir(start.folder.c_str()) != 0) return How::kNoFolder;
  sigset_t none;
  ::sigemptyset(&none);
  if (::sigprocmask(SIG_SETMASK, &none, nullptr) != 0) return How::kNoProcess;
  ExecuteOnPath(child.argv.data());
  return How::kNoProgram;
}

int RunChild(void* argument) {
  const Child& child = *static_cast<const Child*>(argument);
  const How how = Execute(child);
  const std::array<uint8_t, 2> failure = {static_cast<uint8_t>(how), static_cast<uint8_t>(errno)};
  ::_exit(::write(child.report.get(), failure.data(), failure.size()) > 0 ? 127 : 125);
}

// Sharing the memory is quicker than fork, but the server sleeps until the child has executed.
pid_t Spawn(Child& child) {
  std::vector<char*> variables = VariablesOf(child.start);
  const size_t words = (kStackBytes + child.argv.size() * sizeof(char*)) / sizeof(max_align_t);
  const auto stack = std::make_unique_for_overwrite<max_align_t[]>(words);
  // The child takes its variables, and the PATH to search, from `environ`.
  char** const own = std::exchange(environ, variables.data());
  const pid_t id = child.start.may_wait ? ::fork()
                                        : ::clone(RunChild, stack.get() + words,
                                                  CLONE_VM | CLONE_VFORK | SIGCHLD, &child);
  if (id == 0) RunChild(&child);
  environ = own;
  return id;
}

}  // namespace

bool Launched::HasFailed() {
  std::array<uint8_t, 2> said{};
  const ssize_t size = report ? ::read(report.get(), said.data(), said.size()) : 0;
  if (size > 0) failure = {.how = static_cast<How>(said[0]), .number = said[1]};
  if (size >= 0) report.Reset();
  return failure.has_value();
}

Launched Launch(const Start& start) {
  const auto failed = [](How how) {
    return Launched{.failure = Ended{.how = how, .number = static_cast<uint8_t>(errno)}};
  };
  Launched ours;
  Child child{start, CStrings(start.command)};
  if (start.terminal && !OpenTerminal(child, ours)) return failed(How::kNoTerminal);
  if ((!start.terminal && !OpenPipes(child, ours)) ||
      !OpenPipe(ours.report, child.report, O_NONBLOCK)) {
    return failed(How::kNoProcess);
  }
  ours.command = Spawn(child);
  if (ours.command < 0) return failed(How::kNoProcess);
  if (start.lends) ours.inputs_outlet = std::move(child.streams[0]);
  if (!start.may_wait && !ours.HasFailed()) ours.report.Reset();
  return ours;
}

}  // namespace cordon::enforcer::calls
