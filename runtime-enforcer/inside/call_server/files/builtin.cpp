// The call server's one built-in command, which serves file operations. Its words are only for the
// journal: the requests come on its standard input.
#include "runtime-enforcer/inside/call_server/builtin.h"

#include <csignal>
#include <cstdlib>

#include "runtime-enforcer/inside/call_server/files/requests.h"
#include "runtime-enforcer/protocols/files/file_draft.h"

namespace cordon::enforcer::calls {
namespace {

void RemoveDraftAndExit(int signal) {
  files::FileDraft::RemoveLatest();
  ::_exit(128 + signal);
}

// No shell has seen the path, and a folder named `~` is never what the caller meant.
void ExpandHome(std::string& path) {
  const char* const home = std::getenv("HOME");
  if (home != nullptr && (path == "~" || path.starts_with("~/"))) path.replace(0, 1, home);
}

template <typename Message>
void Answer(files::HostLink& host, Message& message) {
  if constexpr (requires { ExpandHome(message.path); }) ExpandHome(message.path);
  if constexpr (requires { ExpandHome(message.to); }) ExpandHome(message.to);
  if constexpr (std::is_same_v<Message, files::Failure>) {
    host.NoteFailure();
  } else if constexpr (requires { files::Done{Serve(host, message)}; }) {
    host.Send(files::Done{Serve(host, message)});
  } else if constexpr (requires { Serve(host, message); }) {
    Serve(host, message);
    host.Send(files::Done{});
  }
  // Anything else is the rest of some content that could not be stored.
}

}  // namespace

int RunBuiltin(const std::vector<std::string>& /*words*/) {
  ::signal(SIGTERM, RemoveDraftAndExit);
  // With these ignored, the write fails, and its draft is removed.
  ::signal(SIGXFSZ, SIG_IGN);
  ::signal(SIGPIPE, SIG_IGN);
  files::HostLink host;
  while (std::optional<files::ToSandbox> message = host.Next())
    std::visit([&](auto& each) { Answer(host, each); }, *message);
  return host.has_failed() ? 1 : 0;
}

}  // namespace cordon::enforcer::calls
