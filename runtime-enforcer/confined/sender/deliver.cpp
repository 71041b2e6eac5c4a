#include "runtime-enforcer/confined/sender/deliver.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>

#include <chrono>
#include <thread>

#include "audit/export/http_client.h"
#include "support/child_process.h"
#include "support/files.h"
#include "support/helpers.h"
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
  CORDON_ASSIGN(const Captured run,
                Capture({"/bin/sh", "-c", command}, {.name = "sh", .descriptors = {{1, 1}, {2, 2}}},
                        {.input = message.json + '\n',
                         .time_limit = std::chrono::seconds(kSecondsPerMessage)}));
  if (run.ok()) return llvm::Error::success();
  return MakeError(run.exceeded == Captured::Limit::kTime
                       ? "its command took more than " + std::to_string(kSecondsPerMessage) + " s"
                       : "its command " + run.exit.Describe());
}

// Retries, so a receiver may get a message twice.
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

llvm::Error CheckSink(const Sink& sink) {
  if (sink.kind == Sink::Kind::kWebhook) return FindHelper("http").takeError();
  if (sink.kind == Sink::Kind::kSyslog) return ConnectToSyslog(sink.where).takeError();
  return llvm::Error::success();
}

llvm::Error Deliver(const Sink& sink, const SinkMessage& message) {
  if (sink.kind == Sink::Kind::kSyslog) return WriteToSyslog(sink.where, message);
  if (sink.kind == Sink::Kind::kCommand) return RunCommand(sink.where, message);
  if (sink.kind == Sink::Kind::kWebhook) return PostToWebhook(sink.where, message);
  return WriteToStderr(message);
}

}  // namespace cordon::enforcer
