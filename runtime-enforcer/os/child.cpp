#include "runtime-enforcer/os/child.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>

#include "support/files.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

llvm::Expected<ChildResult> RunInChild(llvm::function_ref<llvm::Error()> body) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return SysError("create", "a pipe");
  const UniqueFd reader(ends[0]);
  UniqueFd writer(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) return SysError("start", "a process");
  if (child == 0) {
    ::dup2(writer.get(), STDOUT_FILENO);
    ::dup2(writer.get(), STDERR_FILENO);
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    const std::string failure = llvm::toString(body());
    llvm::consumeError(WriteAll(STDERR_FILENO, failure, "a pipe"));
    ::_exit(failure.empty() ? 0 : 1);
  }
  writer.Reset();

  std::string output;
  std::array<char, 512> buffer{};
  for (ssize_t size = 0; (size = ::read(reader.get(), buffer.data(), buffer.size())) > 0;)
    output.append(buffer.data(), size);
  int status = 0;
  if (::waitpid(child, &status, 0) != child) return SysError("wait for", "a process");
  return ChildResult{WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
                     llvm::StringRef(output).trim().str()};
}

}  // namespace cordon::enforcer
