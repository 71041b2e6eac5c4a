#include "runtime-enforcer/inside/call_server/sweep.h"

#include <dirent.h>
#include <fcntl.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <string>

#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

constexpr int kMaxRounds = 30;

struct Process {
  pid_t parent = 0;  // 0 if it was gone before it could be read.
  uint64_t started = 0;
};
using Processes = std::map<pid_t, Process>;

Process ReadProcess(const std::string& id) {
  const UniqueFd file(::open(("/proc/" + id + "/stat").c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> text{};
  if (!file || ::read(file.get(), text.data(), text.size() - 1) <= 0) return {};
  // The second field is the program's name, which may hold anything.
  const char* field = std::strrchr(text.data(), ')');
  Process process;
  for (int number = 3; field != nullptr && (field = std::strchr(field, ' ')) != nullptr; ++number) {
    const uint64_t value = std::strtoull(++field, nullptr, 10);
    if (number == 4) process.parent = static_cast<pid_t>(value);
    if (number == 22) process.started = value;
  }
  return process;
}

// /proc lists ids in rising order, so a process that keeps forking and exiting moves ahead of the
// reader and is seen, unless the ids wrap around just then.
std::optional<Processes> Scan() {
  DIR* const folder = ::opendir("/proc");
  if (folder == nullptr) return std::nullopt;
  const pid_t self = ::getpid();
  Processes processes;
  while (const dirent* const entry = ::readdir(folder)) {
    const auto id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (id > 1 && id != self) processes[id] = ReadProcess(entry->d_name);
  }
  ::closedir(folder);
  return processes;
}

bool IsSpared(pid_t id, const Processes& processes, const std::set<ProcessName>& older) {
  for (size_t steps = 0; steps < processes.size(); ++steps) {
    const auto found = processes.find(id);
    if (found == processes.end()) return false;
    if (older.contains({id, found->second.started})) return true;
    id = found->second.parent;
  }
  return false;
}

}  // namespace

std::set<ProcessName> ListProcesses() {
  std::set<ProcessName> names;
  for (const auto& [id, process] : Scan().value_or(Processes())) {
    if (process.parent != 0) names.emplace(id, process.started);
  }
  return names;
}

void Sweep(const std::set<ProcessName>& older) {
  // A process with SIGKILL pending forks no more, so each needs to be seen only once.
  std::set<ProcessName> killed;
  int clean = 0;
  for (int round = 0; round < kMaxRounds && !older.empty(); ++round) {
    const std::optional<Processes> processes = Scan();
    if (!processes) break;
    const size_t before = killed.size();
    for (const auto& [id, process] : *processes) {
      if (IsSpared(id, *processes, older)) continue;
      ::kill(id, SIGKILL);
      killed.emplace(id, process.started);
    }
    clean = killed.size() == before ? clean + 1 : 0;
    if (clean == 2) return;
  }
  ::kill(-1, SIGKILL);
}

}  // namespace cordon::enforcer
