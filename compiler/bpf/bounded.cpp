// The child answers in shared memory, so that nothing depends on how it ends or on who reaps it.
// This runs in the programs of those who link the library, so it does not use ChildProcess, which
// would change how they handle SIGCHLD.
#include "compiler/bpf/bounded.h"

#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <llvm/Support/Errno.h>

#include "support/scope_exit.h"

namespace cordon {
namespace {

struct Reply {
  bool finished;  // Set last, once the other fields are written.
  size_t size;
  std::array<char, 1024> error;                    // Empty on success.
  std::array<BpfInstruction, UINT16_MAX> program;  // libseccomp counts them in 16 bits.
};

void LimitCpuTime(std::chrono::milliseconds limit) {
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGVTALRM, SIG_DFL);
  const itimerval timer{.it_value = {limit.count() / 1000, limit.count() % 1000 * 1000}};
  ::setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

void Answer(llvm::Expected<BpfProgram> program, Reply& reply) {
  if (program && program->size() <= reply.program.size()) {
    std::ranges::copy(*program, reply.program.begin());
    reply.size = program->size();
  } else {
    const std::string why =
        program ? "libseccomp's filter is too long" : llvm::toString(program.takeError());
    why.copy(reply.error.data(), reply.error.size() - 1);
  }
  reply.finished = true;
}

}  // namespace

llvm::Expected<BpfProgram> BuildBounded(std::chrono::milliseconds limit,
                                        llvm::function_ref<llvm::Expected<BpfProgram>()> build) {
  void* const shared =
      ::mmap(nullptr, sizeof(Reply), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return SysError("map", "memory for libseccomp's filter");
  const ScopeExit unmap([&] { ::munmap(shared, sizeof(Reply)); });
  Reply& reply = *static_cast<Reply*>(shared);  // All zero.

  const pid_t child = ::fork();
  if (child < 0) return SysError("start", "a process for libseccomp");
  if (child == 0) {
    LimitCpuTime(limit);
    Answer(build(), reply);
    ::_exit(0);
  }
  llvm::sys::RetryAfterSignal(-1, ::waitpid, child, nullptr, 0);
  if (!reply.finished) {
    return MakeError("libseccomp crashes or does not finish on these syscall conditions");
  }
  if (reply.error.front() != '\0') return MakeError(reply.error.data());
  return BpfProgram(reply.program.begin(), reply.program.begin() + reply.size);
}

}  // namespace cordon
