#include "runtime-enforcer/inside/call_server/sweep.h"

#include <dirent.h>

#include <csignal>
#include <cstdlib>
#include <set>

namespace cordon::enforcer::calls {
namespace {

constexpr int kPatientRounds = 10;
constexpr int kMaxRounds = 1000;

DIR* processes = nullptr;

// Adds to `signalled` the processes of the call that are not in it yet, and says if there were any.
bool SignalOthers(int64_t call, MarkLimit mark, int signal, std::set<pid_t>& signalled) {
  ::rewinddir(processes);
  const size_t before = signalled.size();
  while (const dirent* const entry = ::readdir(processes)) {
    const auto id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (id > 1 && CallOf(id, mark) == call && signalled.insert(id).second) ::kill(id, signal);
  }
  return signalled.size() > before;
}

}  // namespace

bool OpenProcessList() {
  processes = ::opendir("/proc");
  return processes != nullptr;
}

bool SignalEach(int64_t call, MarkLimit mark, int signal) {
  std::set<pid_t> signalled;
  return SignalOthers(call, mark, signal, signalled);
}

// A process with SIGKILL pending forks no more. One that forks and exits cannot slip between two
// rounds either: it is the server's orphan, and stays listed until the server waits for it.
//
// If new processes keep appearing, all others are stopped meanwhile, with one syscall that no fork
// can race.
bool Sweep(int64_t call, MarkLimit mark) {
  std::set<pid_t> killed;
  int round = 0;
  for (int clean = 0; clean < 2 && round < kMaxRounds; ++round) {
    if (round == kPatientRounds) ::kill(-1, SIGSTOP);
    clean = SignalOthers(call, mark, SIGKILL, killed) ? 0 : clean + 1;
  }
  if (round > kPatientRounds) ::kill(-1, SIGCONT);
  return !killed.empty();
}

}  // namespace cordon::enforcer::calls
