#include "runtime-enforcer/services/limits/sampler.h"

#include <dirent.h>

#include <algorithm>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>

#include "support/files.h"

namespace cordon::enforcer {
namespace {

constexpr std::chrono::seconds kTick{5};
constexpr int kMostTicksBetween = 12;
// The monitor answers nothing while it counts.
constexpr size_t kMostThreads = 4096;

struct ProcessUse {
  int64_t parent = 0;
  int64_t own_ticks = 0;
  int64_t reaped_ticks = 0;  // CPU time of the children that it has waited for.
  int64_t threads = 0;
  int64_t resident_pages = 0;
};

// All zero for a process that has gone.
ProcessUse ReadProcess(const std::string& pid) {
  const auto text = ToOptional(ReadFile("/proc/" + pid + "/stat", 4096));
  if (!text) return {};
  llvm::SmallVector<llvm::StringRef, 64> fields;
  llvm::StringRef(*text).rsplit(") ").second.split(fields, ' ');
  const auto field = [&](size_t number) {  // As proc_pid_stat(5) numbers them.
    int64_t value = 0;
    return number - 3 < fields.size() && llvm::to_integer(fields[number - 3], value, 10) ? value
                                                                                         : 0;
  };
  return {field(4), field(14) + field(15), field(16) + field(17), field(20), field(24)};
}

void AddChildren(const std::string& pid, std::vector<std::string>& pending) {
  const std::string tasks = "/proc/" + pid + "/task/";
  DIR* const folder = ::opendir(tasks.c_str());
  if (folder == nullptr) return;
  while (const dirent* const thread = ::readdir(folder)) {
    if (thread->d_name[0] == '.') continue;
    for (std::string& child : ReadWords(tasks + thread->d_name, "children"))
      pending.push_back(std::move(child));
  }
  ::closedir(folder);
}

// Counts all descendants of init. Returns nothing if there are too many, or if the kernel has no
// list of children.
std::vector<audit::Detail> CountProcesses(const std::string& init) {
  ProcessUse sum{.reaped_ticks = ReadProcess(init).reaped_ticks};
  std::vector<std::string> pending;
  AddChildren(init, pending);
  if (pending.empty()) return {};
  while (!pending.empty()) {
    const std::string pid = std::move(pending.back());
    pending.pop_back();
    const ProcessUse use = ReadProcess(pid);
    sum.own_ticks += use.own_ticks;
    sum.reaped_ticks += use.reaped_ticks;
    sum.threads += use.threads;
    sum.resident_pages += use.resident_pages;
    if (sum.threads + pending.size() > kMostThreads) return {};
    AddChildren(pid, pending);
  }
  return {{"cpu_us", (sum.own_ticks + sum.reaped_ticks) * (1'000'000 / ::sysconf(_SC_CLK_TCK))},
          {"pids", sum.threads},
          {"resident_bytes", sum.resident_pages * ::sysconf(_SC_PAGESIZE)}};
}

}  // namespace

audit::Event UsageEvent(const GroupUse& use) {
  audit::Event event{.kind = audit::EventKind::kResource, .target = "usage"};
  const auto add = [&](const char* name, std::optional<uint64_t> value) {
    if (value) event.details.push_back({name, static_cast<int64_t>(*value)});
  };
  add("memory_bytes", use.memory_bytes);
  add("peak_memory_bytes", use.peak_memory_bytes);
  add("swap_bytes", use.swap_bytes);
  add("peak_pids", use.peak_pids);
  add("read_bytes", use.read_bytes);
  add("written_bytes", use.written_bytes);
  add("throttled_us", use.throttled_us);
  return event;
}

void Sampler::Begin(LiveRun& run, const RunGroup* group) {
  run.Every(kTick, [this, &run, group]() -> llvm::Error {
    if (++ticks_ < next_) return llvm::Error::success();
    next_ += std::min(next_, kMostTicksBetween);
    return Sample(run, group);
  });
}

llvm::Error Sampler::Sample(LiveRun& run, const RunGroup* group) const {
  audit::Event event = UsageEvent(group != nullptr ? group->Use() : GroupUse());
  if (const int64_t init = ReadProcess(std::to_string(command_)).parent; init > 1) {
    for (audit::Detail& detail : CountProcesses(std::to_string(init)))
      event.details.push_back(std::move(detail));
  }
  return event.details.empty() ? llvm::Error::success() : run.Journal(event);
}

}  // namespace cordon::enforcer
