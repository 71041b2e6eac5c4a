#include "runtime-enforcer/os/shell_command.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "support/files.h"

namespace cordon::enforcer {

llvm::Expected<ShellCommand> ShellCommand::Start(const std::string& command, std::string_view input,
                                                 const std::vector<std::string>& variables,
                                                 Group group) {
  const UniqueFd source(::memfd_create("input", MFD_CLOEXEC));
  ShellCommand started{.output = UniqueFd(::memfd_create("output", MFD_CLOEXEC))};
  if (!source || !started.output) return SysError("create", "a command's streams");
  CORDON_TRY(WriteAll(source.get(), input, "a command's input"));
  ::lseek(source.get(), 0, SEEK_SET);

  std::vector<const char*> environment;
  environment.reserve(variables.size());
  for (const std::string& variable : variables) environment.push_back(variable.c_str());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    if (std::ranges::none_of(variables, [&](const auto& own) { return own.starts_with(name); })) {
      environment.push_back(*entry);
    }
  }
  environment.push_back(nullptr);

  posix_spawn_file_actions_t streams;
  ::posix_spawn_file_actions_init(&streams);
  ::posix_spawn_file_actions_adddup2(&streams, source.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&streams, started.output.get(), STDOUT_FILENO);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETSIGMASK | (group == Group::kOwn ? POSIX_SPAWN_SETPGROUP : 0));
  const std::array<const char*, 4> words = {"sh", "-c", command.c_str(), nullptr};
  const int error =
      ::posix_spawn(&started.pid, "/bin/sh", &streams, &attributes,
                    const_cast<char**>(words.data()), const_cast<char**>(environment.data()));
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&streams);
  if (error != 0) return SysError("run", "/bin/sh", error);
  return started;
}

std::string ShellCommand::Output(size_t max_bytes) const {
  std::string text(max_bytes, '\0');
  text.resize(std::max<ssize_t>(::pread(output.get(), text.data(), text.size(), 0), 0));
  return text;
}

std::string DescribeWaitStatus(int status) {
  return WIFEXITED(status) ? "exited with status " + std::to_string(WEXITSTATUS(status))
                           : "was killed by signal " + std::to_string(WTERMSIG(status));
}

}  // namespace cordon::enforcer
