#include "runtime-enforcer/services/alerts/sink.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <syslog.h>

#include <chrono>
#include <csignal>
#include <thread>

#include "audit/export/http_client.h"
#include "support/files.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

constexpr unsigned kSecondsPerMessage = 10;

llvm::Error WriteToStderr(const SinkMessage& message) {
  // The terminal may be raw, for the workload.
  const char* const end = ::isatty(STDERR_FILENO) != 0 ? "\r\n" : "\n";
  const std::string& line = message.text.empty() ? message.json : message.text;
  return WriteAll(STDERR_FILENO, "cordon: " + line + end, "standard error");
}

// The C library's syslog does not say when nothing is listening.
llvm::Expected<UniqueFd> ConnectToSyslog(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) return SysError("connect to", path, ENAMETOOLONG);
  path.copy(address.sun_path, path.size());
  UniqueFd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const timeval patience{.tv_sec = kSecondsPerMessage};
  if (!socket ||
      ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) != 0 ||
      ::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return SysError("connect to", path);
  }
  return socket;
}

llvm::Error WriteToSyslog(const std::string& path, const SinkMessage& message) {
  CORDON_ASSIGN(const UniqueFd socket, ConnectToSyslog(path));
  const int priority = LOG_AUTHPRIV | (message.text.empty() ? LOG_INFO : LOG_WARNING);
  return WriteAll(socket.get(), "<" + std::to_string(priority) + ">cordon: " + message.json, path);
}

// The message is only ever the command's input, so nothing in it can become a part of the command.
llvm::Error RunCommand(const std::string& command, const SinkMessage& message) {
  const UniqueFd input(::memfd_create("message", MFD_CLOEXEC));
  if (!input) return SysError("create", "the command's input");
  CORDON_TRY(WriteAll(input.get(), message.json + '\n', "the command's input"));
  ::lseek(input.get(), 0, SEEK_SET);
  const pid_t child = ::fork();
  if (child < 0) return SysError("run", "/bin/sh");
  if (child == 0) {
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::signal(SIGALRM, SIG_DFL);
    ::alarm(kSecondsPerMessage);
    ::dup2(input.get(), STDIN_FILENO);
    ::execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
    ::_exit(127);
  }
  int status = 0;
  if (::waitpid(child, &status, 0) != child) return SysError("wait for", "the command");
  if (status == 0) return llvm::Error::success();
  if (WIFEXITED(status)) {
    return MakeError("its command exited with status " + std::to_string(WEXITSTATUS(status)));
  }
  return MakeError(WTERMSIG(status) == SIGALRM
                       ? "its command took more than " + std::to_string(kSecondsPerMessage) + " s"
                       : "its command was killed by signal " + std::to_string(WTERMSIG(status)));
}

// Tries again, so a receiver may get a message twice.
llvm::Error PostToWebhook(const std::string& url, const SinkMessage& message) {
  using namespace std::chrono_literals;
  const audit::HttpPost post{url,
                             {"Content-Type: application/json"},
                             message.json,
                             std::chrono::seconds(kSecondsPerMessage)};
  for (const std::chrono::milliseconds pause : {100ms, 500ms}) {
    if (!llvm::errorToBool(audit::Post(post))) return llvm::Error::success();
    std::this_thread::sleep_for(pause);
  }
  return audit::Post(post);
}

}  // namespace

llvm::Expected<Sink> Sink::Parse(const std::string& binding) {
  llvm::StringRef rest = binding;
  if (rest == "stderr") return Sink{Kind::kStderr};
  if (rest == "syslog") return Sink{Kind::kSyslog, "/dev/log"};
  if (rest.consume_front("syslog:") && !rest.empty()) return Sink{Kind::kSyslog, rest.str()};
  if (rest.consume_front("command:") && !rest.trim().empty()) {
    return Sink{Kind::kCommand, rest.str()};
  }
  if ((rest.consume_front("https://") || rest.consume_front("http://")) && !rest.empty()) {
    return Sink{Kind::kWebhook, binding};
  }
  return MakeError(
      "it must be bound to stderr, syslog, syslog:SOCKET, command:SHELL or an http or https URL");
}

llvm::Error Sink::Check() const {
  if (kind == Kind::kWebhook) return audit::LoadHttpClient();
  return kind == Kind::kSyslog ? ConnectToSyslog(where).takeError() : llvm::Error::success();
}

llvm::Error Sink::Deliver(const SinkMessage& message) const {
  if (kind == Kind::kSyslog) return WriteToSyslog(where, message);
  if (kind == Kind::kCommand) return RunCommand(where, message);
  if (kind == Kind::kWebhook) return PostToWebhook(where, message);
  return WriteToStderr(message);
}

}  // namespace cordon::enforcer
