#include "runtime-enforcer/sandbox/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/init.h"
#include "support/c_strings.h"
#include "support/files.h"

namespace cordon::enforcer {
namespace {

IdMaps MapCallerTo(std::optional<uint32_t> id) {
  const auto line = [&](uint32_t caller) {
    return std::to_string(id.value_or(caller)) + " " + std::to_string(caller) + " 1";
  };
  return {line(::geteuid()), line(::getegid())};
}

// From arg_start to env_end: fields 48 and 51 in proc_pid_stat(5).
llvm::Expected<std::span<char>> CallerStrings() {
  CORDON_ASSIGN(const std::string stat, ReadFile("/proc/self/stat", 4096));
  constexpr size_t kFirstAfterName = 3;
  llvm::SmallVector<llvm::StringRef, 64> fields;
  llvm::StringRef(stat).rsplit(") ").second.split(fields, ' ');
  uintptr_t begin = 0;
  uintptr_t end = 0;
  if (fields.size() <= 51 - kFirstAfterName ||
      fields[48 - kFirstAfterName].getAsInteger(10, begin) ||
      fields[51 - kFirstAfterName].getAsInteger(10, end) || end < begin) {
    return MakeError("cannot find this process's arguments in /proc/self/stat");
  }
  return std::span(reinterpret_cast<char*>(begin), end - begin);
}

}  // namespace

llvm::Expected<std::unique_ptr<Sandbox>> Sandbox::Start(const LaunchSpec& spec) {
  std::unique_ptr<Sandbox> sandbox(new Sandbox);
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SysError("create", "the sandbox's channel");
  }
  sandbox->channel_.Reset(ends[0]);
  const UniqueFd inner_channel(ends[1]);
  const int on = 1;
  if (::setsockopt(sandbox->channel(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0 ||
      ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    return SysError("create", "the sandbox's channel");
  }
  const UniqueFd inner_gate(ends[0]);
  sandbox->start_gate_.Reset(ends[1]);
  if (::getentropy(&sandbox->cookie_, sizeof sandbox->cookie_) != 0)
    return SysError("read", "random bytes");

  ChildContext context{.spec = spec,
                       .channel = inner_channel.get(),
                       .start_gate = inner_gate.get(),
                       .cookie = sandbox->cookie_,
                       .outer_ids = MapCallerTo(std::nullopt),
                       .inner_ids = MapCallerTo(spec.user),
                       .kept = {inner_channel.get(), inner_gate.get()},
                       .argv = CStrings(spec.argv),
                       .envp = CStrings(spec.env),
                       .trees = std::vector<int>(spec.mounts.size())};
  for (const ChildHook& hook : spec.hooks) {
    context.kept.insert(context.kept.end(), hook.descriptors.begin(), hook.descriptors.end());
  }
  for (const MountStep& step : spec.mounts) {
    if (step.saver >= 0) context.kept.push_back(step.saver);
  }
  if (spec.tripwire.socket >= 0) context.kept.push_back(spec.tripwire.socket);
  std::ranges::sort(context.kept);
  context.kept.erase(std::unique(context.kept.begin(), context.kept.end()), context.kept.end());
  CORDON_ASSIGN(context.caller_strings, CallerStrings());

  constexpr int kNamespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWCGROUP;
  const int flags = (spec.has_namespaces ? kNamespaces : 0) | SIGCHLD;
  sandbox->init_ = static_cast<pid_t>(::syscall(SYS_clone, flags, 0, 0, 0, 0));
  if (sandbox->init_ == 0) BecomeInit(context);
  if (sandbox->init_ < 0) return MakeError(Explain({LaunchStep::kCreateNamespaces}, spec));
  return sandbox;
}

llvm::Error Sandbox::Release() {
  if (!clock_deferred_) CORDON_TRY(StartClock());
  // An open pipe counts against its user's allowance, which some hundred sandboxes would use up.
  const UniqueFd gate = std::move(start_gate_);
  return WriteAll(gate.get(), "!", "the sandbox's channel");
}

llvm::Error Sandbox::StartClock() {
  if (Send(channel(), {Message::Kind::kStartClock})) return llvm::Error::success();
  return SysError("write", "the sandbox's channel");
}

void Sandbox::End() {
  if (ended()) return;
  ::kill(init_, SIGKILL);
  // Init cannot finish before we have waited for each process that we trace.
  rusage usage{};
  while (true) {
    const pid_t child = ::wait4(-1, nullptr, __WALL, &usage);
    if (child == init_ || (child < 0 && errno != EINTR)) break;
    // It may have stopped in ptrace while exiting.
    if (child > 0) ::ptrace(PTRACE_CONT, child, 0, 0);
  }
  Reaped(usage);
}

}  // namespace cordon::enforcer
