#include "runtime-enforcer/services/snapshot/files/pause.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <chrono>
#include <csignal>
#include <thread>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/folders.h"

namespace cordon::snapshot {
namespace {

constexpr std::chrono::seconds kStopLimit{20};

// Empty if the thread has gone.
std::string ProcText(pid_t thread, const std::string& name) {
  const std::string id = std::to_string(thread);
  return ToOptional(ReadFile("/proc/" + id + "/task/" + id + "/" + name, 16 << 20)).value_or("");
}

char StateOf(pid_t thread) {
  const std::string stat = ProcText(thread, "stat");
  const size_t name_end = stat.rfind(") ");
  return name_end == std::string::npos ? 'X' : stat[name_end + 2];
}

void AddChildren(pid_t thread, std::vector<pid_t>& processes) {
  const std::string children = ProcText(thread, "children");
  for (const llvm::StringRef word : llvm::split(children, ' ')) {
    if (pid_t child = 0; !word.getAsInteger(10, child)) processes.push_back(child);
  }
}

// After vfork, a parent cannot stop until its child has gone on.
bool AwaitsChild(pid_t thread) {
  if (ProcText(thread, "children").empty()) return false;
  const std::string call = ProcText(thread, "syscall");
  int64_t number = 0;
  if (call.empty()) return true;  // A process can hide this file.
  if (llvm::StringRef(call).consumeInteger(10, number)) return false;
#ifdef SYS_vfork
  if (number == SYS_vfork) return true;
#endif
  return number == SYS_clone || number == SYS_clone3;
}

}  // namespace

llvm::Expected<std::unique_ptr<Pause>> Pause::Begin(pid_t init, Scope scope) {
  std::unique_ptr<Pause> pause(new Pause(scope));
  if (ProcText(init, "children").empty()) return MakeError("cannot find the sandbox's processes");
  const auto deadline = std::chrono::steady_clock::now() + kStopLimit;
  // A process can exit during a round, and leave its children to one that the round has passed.
  for (int still_rounds = 0; still_rounds < 2;) {
    if (pause->StopAllBeneath(init)) {
      ++still_rounds;
    } else if (std::chrono::steady_clock::now() < deadline) {
      still_rounds = 0;
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    } else {
      return MakeError("the sandbox's processes did not pause within " +
                       std::to_string(kStopLimit.count()) + " s");
    }
  }
  return pause;
}

// A parent is stopped before its children and goes on after them, so it never finds them stopped.
Pause::~Pause() {
  for (const pid_t process : llvm::reverse(signalled_)) ::kill(process, SIGCONT);
}

bool Pause::StopAllBeneath(pid_t init) {
  std::vector<pid_t> next;
  AddChildren(init, next);
  bool is_still = true;
  while (!next.empty()) {
    const pid_t process = next.back();
    next.pop_back();
    is_still &= Stop(process, next);
  }
  return is_still;
}

bool Pause::Stop(pid_t process, std::vector<pid_t>& next) {
  const bool is_meant =
      scope_ == Scope::kWorkload || ProcText(process, "cmdline").starts_with("runsc-");
  const std::vector<FolderEntry> threads =
      ToOptional(ListFolder("/proc/" + std::to_string(process) + "/task"))
          .value_or(std::vector<FolderEntry>());
  bool is_still = true;
  for (const FolderEntry& thread : threads)
    is_still &= !is_meant || StopThread(process, std::stoi(thread.name));
  if (!is_still || (is_meant && scope_ == Scope::kGvisor)) return is_still;
  for (const FolderEntry& thread : threads) AddChildren(std::stoi(thread.name), next);
  return true;
}

bool Pause::StopThread(pid_t process, pid_t thread) {
  const char state = StateOf(thread);
  if (llvm::StringRef("tTZX").contains(state)) return true;
  if (!asked_.insert(thread).second && state == 'D') return AwaitsChild(thread);
  if (::ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0 && StateOf(thread) != 'X' &&
      ::kill(process, SIGSTOP) == 0 && !llvm::is_contained(signalled_, process)) {
    signalled_.push_back(process);
  }
  return false;
}

}  // namespace cordon::snapshot
