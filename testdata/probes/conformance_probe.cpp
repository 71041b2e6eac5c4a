// The conformance suite's probes. Each prints "NAME ANSWER": "ok", an errno or a signal.
//   conformance_probe FOLDER PORT PROBE...
// It is static, so that it runs in any root, and it takes a bounded amount of everything.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

namespace {

const char* Answer(long result) { return result >= 0 ? "ok" : strerrorname_np(errno); }

void Say(const char* name, const char* answer) {
  std::printf("%s %s\n", name, answer);
  std::fflush(stdout);
}

const char* ReadGreeting(int fd) {
  std::array<char, 16> text{};
  const ssize_t size = fd < 0 ? -1 : ::read(fd, text.data(), text.size() - 1);
  return size < 0 ? Answer(size) : std::string_view(text.data()) == "hello" ? "ok" : "empty";
}

const char* Read(const std::string& path) { return ReadGreeting(::open(path.c_str(), O_RDONLY)); }

const char* Write(const std::string& path) {
  const int fd = ::open(path.c_str(), O_WRONLY | O_CREAT, 0644);
  return Answer(fd < 0 || ::write(fd, "hello", 5) != 5 ? -1 : ::close(fd));
}

const char* Connect(const char* address, uint16_t port) {
  const int fd = ::socket(AF_INET, SOCK_STREAM, 0);
  const sockaddr_in to{AF_INET, htons(port), {::inet_addr(address)}};
  if (fd < 0 || ::connect(fd, reinterpret_cast<const sockaddr*>(&to), sizeof to) != 0)
    return Answer(-1);
  return ReadGreeting(fd);
}

const char* Fork(int count) {
  std::array<int, 2> gate{};
  if (::pipe(gate.data()) != 0) return "no pipe";
  pid_t child = 1;
  for (int i = 0; i < count && child > 0; ++i) child = ::fork();
  const char* const answer = Answer(child);
  ::close(gate[1]);
  if (char byte = 0; child == 0) ::_exit(static_cast<int>(::read(gate[0], &byte, 1)));
  while (::wait(nullptr) > 0) {
  }
  return answer;
}

const char* Touch(size_t mebibytes) {
  const size_t size = mebibytes << 20;
  const pid_t child = ::fork();
  if (child == 0) {
    void* const memory =
        ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) ::_exit(errno);
    for (size_t at = 0; at < size; at += 4096) static_cast<volatile char*>(memory)[at] = 1;
    ::_exit(0);
  }
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) != child) return "no child";
  if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGKILL ? "SIGKILL" : "another signal";
  return status == 0 ? "ok" : strerrorname_np(WEXITSTATUS(status));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const std::string folder = argv[1];
  const auto port = static_cast<uint16_t>(std::strtoul(argv[2], nullptr, 10));
  for (int i = 3; i < argc; ++i) {
    const std::string_view probe = argv[i];
    if (probe == "syscall") {
      Say("syscall-allowed", Answer(::syscall(SYS_getpgid, 0)));
      Say("syscall-refused", Answer(::syscall(SYS_getpriority, 0, 0)));
    } else if (probe == "read") {
      Say("read-allowed", Read(folder + "/ro/file"));
      Say("read-refused", Read(folder + "/outside/file"));
    } else if (probe == "write") {
      Say("write-allowed", Write(folder + "/rw/new"));
      Say("write-refused", Write(folder + "/ro/new"));
    } else if (probe == "connection") {
      Say("connection-allowed", Connect("127.0.0.1", port));
      Say("connection-refused", Connect("127.0.0.2", port));
    } else if (probe == "pids") {
      Say("pids-allowed", Fork(4));
      Say("pids-refused", Fork(48));
    } else if (probe == "memory") {
      Say("memory-allowed", Touch(16));
      Say("memory-refused", Touch(256));
    } else if (probe == "time") {
      Say("time-refused", Answer(::sleep(60)));
    }
  }
}
