#include "runtime-enforcer/monitor/covers/cover_service.h"

#include <poll.h>

#include <algorithm>

#include <llvm/ADT/StringExtras.h>

#include "support/files.h"
#include "support/folders.h"

namespace cordon::enforcer {
namespace {

// runsc gives its file server a mount namespace of its own, whose root is the view.
llvm::Expected<pid_t> FindGofer(pid_t runsc) {
  const std::string tasks = "/proc/" + std::to_string(runsc) + "/task";
  CORDON_ASSIGN(const std::vector<FolderEntry> threads, ListFolder(tasks));
  for (const FolderEntry& thread : threads) {
    const std::string children =
        ToOptional(ReadFile(tasks + "/" + thread.name + "/children", 1 << 16)).value_or("");
    for (const llvm::StringRef child : llvm::split(children, ' ')) {
      pid_t pid = 0;
      if (child.getAsInteger(10, pid)) continue;
      const auto words = ToOptional(ReadFile("/proc/" + child.str() + "/cmdline", 1 << 20));
      if (words && words->starts_with("runsc-gofer")) return pid;
      if (const std::optional<pid_t> deeper = ToOptional(FindGofer(pid))) return *deeper;
    }
  }
  return MakeError("cannot find runsc's file server, in whose mounts the covers are kept");
}

}  // namespace

llvm::Expected<CoverService*> CoverService::Add(const Setup& setup, const OwnFiles& own,
                                                const Host& host, const MountTable& table,
                                                std::vector<MountStep>& steps, FileAccessBy by,
                                                Services& services) {
  auto made = std::make_unique<CoverService>();
  CoverService* const service = made.get();
  service->by_ = by;
  service->has_rules_ = !setup.covers.empty();
  service->hides_by_name_ = std::ranges::count(setup.covers, Cover::Kind::kHide, &Cover::kind) > 0;
  CORDON_TRY(service->covers_.Launch(setup.covers, own, host, table, steps, by));
  if (service->covers_.watch().is_partial()) setup.start.mechanisms["cover_watch"] = "polling";
  services.insert(services.begin(), std::move(made));
  return service;
}

FileAudit CoverService::Gate(FileAudit depth) {
  const auto needs_gate = [&](const MountStep& step) {
    return step.ShowsHostFiles() && step.writable && (has_rules_ || !step.is_folder);
  };
  if (std::ranges::any_of(covers_.finder().steps(), needs_gate))
    depth = std::max(depth, FileAudit::kWrites);
  covers_.calls().sees_writes = depth >= FileAudit::kWrites;
  covers_.calls().sees_reads = depth >= FileAudit::kDenied;
  return depth;
}

llvm::Error CoverService::Begin(LiveRun& run) {
  run_ = &run;
  covers_.Begin(run);
  return llvm::Error::success();
}

llvm::Error CoverService::OnWorkloadReady(pid_t process) {
  runtime_ = process;
  // The gofer exists once the guest makes its first call, and the events wait until then.
  return by_ == FileAccessBy::kGofer ? llvm::Error::success() : Attach(process);
}

llvm::Error CoverService::Attach(pid_t process) {
  CORDON_TRY(covers_.Attach(process));
  FolderWatch& watch = covers_.watch();
  if (watch.fd() >= 0) run_->Watch(watch.fd(), POLLIN, [this] { return covers_.CatchUp(); });
  if (watch.fd() >= 0 || watch.is_partial())
    run_->Every(std::chrono::milliseconds(100), [this] { return Tick(); });
  return llvm::Error::success();
}

llvm::Error CoverService::Tick() {
  const auto start = std::chrono::steady_clock::now();
  if (!covers_.watch().is_partial() || start < next_search_) return covers_.CatchUp();
  CORDON_TRY(covers_.SearchAgain());
  // That keeps the searches under 5% of a core.
  next_search_ = start + 20 * (std::chrono::steady_clock::now() - start);
  return llvm::Error::success();
}

llvm::Error CoverService::CatchUp() {
  if (covers_.is_attached()) return covers_.CatchUp();
  CORDON_ASSIGN(const pid_t gofer, FindGofer(runtime_));
  return Attach(gofer);
}

void CoverService::OnUnseen(pid_t thread, Intent intent) {
  RecentCalls& recent = covers_.calls();
  recent.opens.Note(thread);
  if (!Writes(intent)) return;
  recent.write.Note();
  recent.unseen_write.Note();
}

bool CoverService::IsHidden(const std::string& path) const {
  const std::optional<MountStep> cover = covers_.names().At(path).cover;
  return cover && cover->Hides();
}

llvm::Error CoverService::Finish(audit::RunEnd& /*end*/) {
  if (covers_.watch().fd() >= 0) run_->Unwatch(covers_.watch().fd());
  return covers_.Finish();
}

}  // namespace cordon::enforcer
