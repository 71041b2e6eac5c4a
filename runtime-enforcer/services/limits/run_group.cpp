#include "runtime-enforcer/services/limits/run_group.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sysinfo.h>

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "compiler/targets/cgroup.h"
#include "runtime-enforcer/services/limits/own_cgroups.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

std::string V1Name(const std::string& controller) {
  return controller == "io" ? "blkio" : controller;
}

bool HostHasSwap() {
  struct sysinfo host{};
  return ::sysinfo(&host) != 0 || host.totalswap > 0;
}

// As "MAJOR:MINOR".
std::vector<std::string> Disks() {
  std::vector<std::string> disks;
  DIR* const folder = ::opendir("/sys/block");
  if (folder == nullptr) return disks;
  while (const dirent* const entry = ::readdir(folder)) {
    const std::string disk = std::string("/sys/block/") + entry->d_name;
    if (ReadNumber(disk, "size").value_or(0) == 0 || ReadNumber(disk, "hidden") == 1) continue;
    for (std::string& number : ReadWords(disk, "dev")) disks.push_back(std::move(number));
  }
  ::closedir(folder);
  return disks;
}

// Sums over all disks. v2 writes "rbytes=N", and v1 "Read N".
uint64_t SumOfDisks(const std::vector<std::string>& words, llvm::StringRef v2_key,
                    llvm::StringRef v1_key) {
  uint64_t sum = 0;
  for (size_t i = 1; i < words.size(); ++i) {
    llvm::StringRef word = words[i];
    uint64_t number = 0;
    if ((word.consume_front(v2_key) || words[i - 1] == v1_key) && !word.getAsInteger(10, number))
      sum += number;
  }
  return sum;
}

}  // namespace

class RunGroup::Builder {
 public:
  Builder(RunGroup& group, const Limits& limits, CgroupSettings settings, OwnCgroups own)
      : group_(group), limits_(limits), settings_(std::move(settings)), own_(std::move(own)) {}

  void Build() {
    for (const char* const controller : {"memory", "cpu", "pids", "blkio"}) {
      if (const auto found = own_.v1.find(controller); found != own_.v1.end())
        Cgroup::Sweep(found->second);
    }
    Hold("memory", limits_.memory, Feature::kMemoryLimit);
    Hold("cpu", limits_.cpu, Feature::kCpuLimit);
    Hold("pids", limits_.pids, Feature::kPidsLimit);
    Hold("io", limits_.io, Feature::kIoLimit);
    if (limits_.swap && group_.VersionOf("memory") == 0) LackSwap("it needs the `memory` limit");
  }

 private:
  void Hold(const std::string& controller, const std::optional<Setting<uint64_t>>& limit,
            Feature feature) {
    if (!limit) return;
    if (llvm::Error error = Apply(controller)) {
      group_.shortfalls_.push_back(
          {feature, controller, limit->origin, llvm::toString(std::move(error))});
    }
  }

  void LackSwap(std::string problem) {
    const Origin& origin = (limits_.swap ? limits_.swap : limits_.memory)->origin;
    group_.shortfalls_.push_back({Feature::kSwapLimit, "swap", origin, std::move(problem)});
  }

  llvm::Error Apply(const std::string& controller) {
    const bool on_v1 = own_.v1.contains(V1Name(controller));
    const std::string name = on_v1 ? V1Name(controller) : controller;
    CORDON_ASSIGN(const std::string folder, on_v1 ? MakeV1(name) : MakeV2(name));
    for (const CgroupSetting& setting : on_v1 ? settings_.v1 : settings_.v2) {
      if (setting.file.starts_with(name + ".")) CORDON_TRY(Write(folder, setting));
    }
    if (controller == "io") {
      const std::vector<std::string> disks = Disks();
      if (disks.empty()) return MakeError("/sys/block lists no disk");
      for (const auto& [file, value] : on_v1 ? settings_.v1_each_disk : settings_.v2_each_disk) {
        for (const std::string& disk : disks)
          CORDON_TRY(Write(folder, {file, (llvm::Twine(disk) + " " + value).str()}));
      }
      // Only the memory controller can attribute cached writes to a group.
      if (!on_v1) CORDON_TRY(group_.v2_parent_->Enable("memory"));
    }
    group_.places_[controller] = {folder, on_v1 ? 1 : 2};
    return llvm::Error::success();
  }

  llvm::Error Write(const std::string& folder, const CgroupSetting& setting) {
    if (::access((folder + "/" + setting.file).c_str(), F_OK) != 0) {
      if (setting.file != "memory.swap.max" && setting.file != "memory.memsw.limit_in_bytes")
        return MakeError("this kernel's cgroups have no " + setting.file + "; boot one that has");
      if (HostHasSwap())
        LackSwap(
            "this kernel does not count swap; boot it with swapaccount=1, or run `swapoff -a`");
      return llvm::Error::success();
    }
    llvm::Error error = WriteControl(folder, setting.file, setting.value);
    if (!error || setting.file != "cpu.cfs_quota_us") return error;
    // v1 refuses a quota above an ancestor's, which then limits the workload more tightly anyway.
    const std::error_code code = llvm::errorToErrorCode(std::move(error));
    if (code == std::errc::invalid_argument) return llvm::Error::success();
    return SysError("write", folder + "/" + setting.file, code.value());
  }

  llvm::Expected<std::string> MakeV1(const std::string& controller) {
    const std::string& parent = own_.v1.at(controller);
    if (parent.empty()) {
      return MakeError("the cgroup v1 hierarchy of " + controller +
                       " is not mounted; mount it at /sys/fs/cgroup/" + controller);
    }
    if (const auto found = group_.v1_.find(parent); found != group_.v1_.end())
      return found->second->path();
    llvm::Expected<std::unique_ptr<Cgroup>> made = Cgroup::Make(parent);
    if (!made) {
      return MakeError(llvm::toString(made.takeError()) +
                       "; on cgroup v1, start cordon in a writable group that this user owns, or "
                       "boot with systemd.unified_cgroup_hierarchy=1 for v2");
    }
    const std::string tasks = (*made)->path() + "/tasks";
    UniqueFd entrance(::open(tasks.c_str(), O_WRONLY | O_CLOEXEC));
    if (!entrance) return SysError("open", tasks);
    group_.v1_tasks_.push_back(std::move(entrance));
    return (group_.v1_[parent] = std::move(*made))->path();
  }

  llvm::Expected<std::string> MakeV2(const std::string& controller) {
    if (!group_.v2_ && v2_problem_.empty()) v2_problem_ = llvm::toString(MakeV2Group());
    if (!group_.v2_) return MakeError(v2_problem_);
    CORDON_TRY(group_.v2_parent_->Enable(controller));
    return group_.v2_->path();
  }

  llvm::Error MakeV2Group() {
    if (own_.v2.empty())
      return MakeError("this process's cgroup is not mounted; mount cgroup2 at /sys/fs/cgroup");
    CORDON_ASSIGN(group_.v2_parent_, V2Parent::Find(own_.v2));
    const std::string& parent = group_.v2_parent_->path();
    // To move a process, the caller needs write access to the common ancestor of both groups.
    std::string common = parent;
    while (!(own_.v2 + "/").starts_with(common + "/")) common.resize(common.rfind('/'));
    if (!group_.v2_parent_->is_scope() && ::access((common + "/cgroup.procs").c_str(), W_OK) != 0) {
      return MakeError("this user may not move a process from " + Quoted(own_.v2) + " to " +
                       Quoted(parent) + "; both must lie in one group that is delegated to them");
    }
    Cgroup::Sweep(parent);
    CORDON_ASSIGN(group_.v2_, Cgroup::Make(parent));
    return llvm::Error::success();
  }

  RunGroup& group_;
  const Limits& limits_;
  CgroupSettings settings_;
  OwnCgroups own_;
  std::string v2_problem_;
};

llvm::Expected<std::unique_ptr<RunGroup>> RunGroup::Make(const Limits& limits) {
  CORDON_ASSIGN(CgroupSettings settings, CgroupSettingsFor(limits));
  // A kernel without cgroups has no such file, and then each limit is a shortfall.
  OwnCgroups own = ToOptional(OwnCgroups::Read()).value_or(OwnCgroups());
  std::unique_ptr<RunGroup> group(new RunGroup);
  group->callers_v1_ = own.v1;
  if (limits.memory) group->memory_limit_ = limits.memory->value;
  Builder(*group, limits, std::move(settings), std::move(own)).Build();
  return group;
}

RunGroup::Place RunGroup::PlaceOf(const std::string& controller) const {
  const auto found = places_.find(controller);
  return found == places_.end() ? Place() : found->second;
}

int RunGroup::VersionOf(const std::string& controller) const { return PlaceOf(controller).version; }

std::string RunGroup::Mechanism() const {
  const auto uses = [&](int version) {
    return std::ranges::any_of(places_,
                               [&](const auto& place) { return place.second.version == version; });
  };
  if (uses(1)) return uses(2) ? "v1+v2" : "v1";
  if (!uses(2)) return "";
  return v2_parent_->is_scope() ? "v2-systemd-scope" : "v2";
}

std::vector<int> RunGroup::SelfDescriptors() const {
  std::vector<int> descriptors;
  descriptors.reserve(v1_tasks_.size());
  for (const UniqueFd& tasks : v1_tasks_) descriptors.push_back(tasks.get());
  return descriptors;
}

bool RunGroup::JoinV1() const {
  return std::ranges::all_of(
      v1_tasks_, [](const UniqueFd& tasks) { return ::write(tasks.get(), "0", 1) == 1; });
}

llvm::Error RunGroup::AddToV2(pid_t process) const {
  if (!v2_) return llvm::Error::success();
  return WriteControl(v2_->path(), "cgroup.procs", std::to_string(process));
}

std::vector<RunGroup::View> RunGroup::Views() const {
  if (VersionOf("memory") == 2 || VersionOf("cpu") == 2) return {{"", v2_->path(), true}};
  std::vector<View> views;
  if (VersionOf("memory") == 0 && VersionOf("cpu") == 0) return views;
  for (const char* const controller : {"memory", "cpu", "cpuacct", "cpuset", "pids"}) {
    const auto callers = callers_v1_.find(controller);
    if (callers == callers_v1_.end() || callers->second.empty()) continue;
    const auto own = v1_.find(callers->second);
    const bool is_runs = own != v1_.end();
    views.push_back({controller, is_runs ? own->second->path() : callers->second, is_runs});
  }
  return views;
}

GroupUse RunGroup::Use() const {
  GroupUse use;
  if (const auto [folder, version] = PlaceOf("memory"); version == 2) {
    use.memory_bytes = ReadNumber(folder, "memory.current");
    use.peak_memory_bytes = ReadNumber(folder, "memory.peak");
    use.swap_bytes = ReadNumber(folder, "memory.swap.current");
  } else if (version == 1) {
    use.memory_bytes = ReadNumber(folder, "memory.usage_in_bytes");
    use.peak_memory_bytes = ReadNumber(folder, "memory.max_usage_in_bytes");
    use.swap_bytes = ReadNumber(folder, "memory.stat", "swap");
  }
  if (const auto [folder, version] = PlaceOf("cpu"); version == 2) {
    use.throttled_us = ReadNumber(folder, "cpu.stat", "throttled_usec");
  } else if (version == 1) {
    use.throttled_us = ReadNumber(folder, "cpu.stat", "throttled_time").value_or(0) / 1000;
  }
  if (const auto [folder, version] = PlaceOf("pids"); version != 0)
    use.peak_pids = ReadNumber(folder, "pids.peak");
  if (const auto [folder, version] = PlaceOf("io"); version != 0) {
    const std::vector<std::string> words =
        ReadWords(folder, version == 2 ? "io.stat" : "blkio.throttle.io_service_bytes");
    use.read_bytes = SumOfDisks(words, "rbytes=", "Read");
    use.written_bytes = SumOfDisks(words, "wbytes=", "Write");
  }
  return use;
}

llvm::Expected<GroupHits> RunGroup::Hits() const {
  const auto count = [&](const std::string& controller, const char* v1_file, const char* v2_file,
                         std::string_view key) -> llvm::Expected<uint64_t> {
    const auto [folder, version] = PlaceOf(controller);
    if (version == 0) return 0;
    if (const auto number = ReadNumber(folder, version == 1 ? v1_file : v2_file, key))
      return *number;
    return MakeError("the cgroup " + Quoted(folder) + " has lost its " + controller +
                     " controller, so that limit no longer holds");
  };
  GroupHits hits;
  CORDON_ASSIGN(hits.memory_kills,
                count("memory", "memory.oom_control", "memory.events", "oom_kill"));
  CORDON_ASSIGN(hits.refused_forks, count("pids", "pids.events", "pids.events", "max"));
  CORDON_ASSIGN(hits.throttled_periods, count("cpu", "cpu.stat", "cpu.stat", "nr_throttled"));
  // The count includes kills caused by the host running out of memory, and not by this limit.
  if (hits.memory_kills > 0 && Use().peak_memory_bytes.value_or(memory_limit_) < memory_limit_ / 2)
    hits.memory_kills = 0;
  return hits;
}

}  // namespace cordon::enforcer
