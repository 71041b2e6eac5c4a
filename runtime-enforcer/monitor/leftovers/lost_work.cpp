#include "runtime-enforcer/monitor/leftovers/lost_work.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <map>
#include <tuple>

#include "runtime-enforcer/sandbox/file_view.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxLostNames = 100;

// Whether there is anything but empty folders. One that cannot be listed may hold anything.
bool HoldsFiles(const fs::path& path) {
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(path, error))) return true;
  for (fs::recursive_directory_iterator each(path, error), end; !error && each != end;
       each.increment(error)) {
    if (!fs::is_directory(each->symlink_status(error))) return true;
  }
  return static_cast<bool>(error);
}

class LostWork : public Service {
 public:
  LostWork(const std::vector<std::string>& folders, std::vector<std::string> targets,
           std::string frame)
      : targets_(std::move(targets)), frame_(std::move(frame)) {
    for (const std::string& folder : folders) folders_[folder];
  }

  // What a run got from a snapshot and left alone is not lost.
  void SkipOlderFiles() { ::clock_gettime(CLOCK_REALTIME_COARSE, &since_); }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    return llvm::Error::success();
  }

  // A descriptor keeps a tmpfs when its sandbox has gone.
  llvm::Error OnWorkloadReady(pid_t process) override {
    const UniqueFd root = OpenRootOf(process, frame_);
    for (auto& [path, folder] : folders_)
      folder = OpenStrictly(root.get(), ("." + path).c_str(), O_PATH | O_DIRECTORY);
    return llvm::Error::success();
  }

  llvm::Error Finish(audit::RunEnd& /*end*/) override {
    for (const auto& [path, folder] : std::exchange(folders_, {})) {
      if (folder) Search(path, folder);
    }
    std::ranges::sort(lost_);
    for (const std::string& path : lost_) {
      CORDON_TRY(run_->Journal({.kind = audit::EventKind::kFile,
                                .target = path,
                                .details = {{"change", std::string("discarded")}}}));
    }
    return llvm::Error::success();
  }

  std::string Summary() const override {
    if (lost_.empty()) return "";
    return "cordon: work in the sandbox's private folders was lost when the run ended: " +
           NameSome(lost_) +
           "\n  to keep such work, write it in the project, or add a `write` mount\n";
  }

 private:
  // A change anywhere in a saved folder gives the run its own copy of that folder.
  bool IsOlder(const fs::path& path) const {
    struct stat status;
    return ::lstat(path.c_str(), &status) == 0 &&
           std::tie(status.st_ctim.tv_sec, status.st_ctim.tv_nsec) <
               std::tie(since_.tv_sec, since_.tv_nsec);
  }

  void Search(const std::string& path, const UniqueFd& folder) {
    std::error_code error;
    for (fs::directory_iterator each("/proc/self/fd/" + std::to_string(folder.get()), error), end;
         !error && each != end && lost_.size() < kMaxLostNames; each.increment(error)) {
      const std::string name = each->path().filename();
      const std::string inside = ChildOf(path, name);
      const auto leads_to = [&](const std::string& target) { return IsWithin(target, inside); };
      if (!name.starts_with('.') && std::ranges::none_of(targets_, leads_to) &&
          !IsOlder(each->path()) && HoldsFiles(each->path()))
        lost_.push_back(inside);
    }
  }

  std::map<std::string, UniqueFd> folders_;
  std::vector<std::string> targets_;  // Of mounts, which are no work of the workload's.
  std::string frame_;
  timespec since_{};
  LiveRun* run_ = nullptr;
  std::vector<std::string> lost_;
};

}  // namespace

std::unique_ptr<Service> WatchForLostWork(const std::vector<MountStep>& steps, const Host& host,
                                          std::string frame) {
  const std::string home = ToOptional(host.Inside({Path::Base::kHome})).value_or("/");
  std::vector<std::string> folders;
  std::vector<std::string> targets;
  for (const MountStep& step : steps) {
    if (step.IsCover()) continue;
    targets.push_back(step.target);
    if (step.kind == MountStep::Kind::kTmpfs && step.target == home) folders.push_back(home);
    if (!step.make_target || step.target == "/") continue;
    // The folders that were made on the way to a mount look like the user's own.
    const MountStep& holder = Providing(steps, ParentOf(step.target));
    if (holder.kind == MountStep::Kind::kTmpfs &&
        (holder.target == home || (step.kind == MountStep::Kind::kBind && step.writable)))
      std::ranges::copy(FoldersBetween(holder.target, step.target), std::back_inserter(folders));
  }
  // A folder such as ~/.cache counts only if a project is in it.
  std::erase_if(folders, [&](const std::string& folder) {
    const bool is_dotted =
        IsWithin(folder, home) && folder.find("/.", home.size()) != std::string::npos;
    return is_dotted && std::ranges::none_of(steps, [&](const MountStep& step) {
             return step.writable && ParentOf(step.target) == folder && LeafOf(folder)[0] != '.';
           });
  });
  auto service = std::make_unique<LostWork>(folders, std::move(targets), std::move(frame));
  if (!std::ranges::all_of(steps, &std::vector<std::string>::empty, &MountStep::saved_layers))
    service->SkipOlderFiles();
  return service;
}

std::unique_ptr<Service> WatchForLostWork(const std::string& home) {
  return std::make_unique<LostWork>(std::vector{home}, std::vector<std::string>(), "");
}

UniqueFd OpenRootOf(pid_t process, const std::string& frame) {
  const std::string path = "/proc/" + std::to_string(process) + "/root" + frame;
  return UniqueFd(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

std::string NameSome(const std::vector<std::string>& paths) {
  constexpr size_t kMost = 5;
  std::string text;
  for (size_t i = 0; i < std::min(paths.size(), kMost); ++i)
    text += (i > 0 ? ", " : "") + (paths[i].empty() ? "a file" : Quoted(paths[i]));
  return paths.size() > kMost ? text + " and others" : text;
}

}  // namespace cordon::enforcer
