#include "runtime-enforcer/inside/microvm_init/saved_files.h"

#include <fcntl.h>
#include <sys/fsuid.h>

#include "support/scope_exit.h"

namespace cordon::guest {

llvm::Error SavedFiles::Prepare(std::vector<enforcer::MountStep>& steps) {
  for (enforcer::MountStep& step : steps) {
    if (!step.saved_layers.empty()) archive_ = std::exchange(step.saved_layers, {}).front();
  }
  return folders_.Ask(steps);
}

llvm::Error SavedFiles::OnWorkloadReady() {
  CORDON_TRY(folders_.Receive());
  if (archive_.empty()) return llvm::Error::success();
  const UniqueFd archive(::open(archive_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!archive) return SysError("open", "the snapshot's files");
  CORDON_ASSIGN(const snapshot::Folders files, snapshot::ReadArchive(archive.get()));
  NoteShared(files);
  ::setfsgid(order_.gid);
  ::setfsuid(order_.uid);
  const ScopeExit be_root([] {
    ::setfsuid(0);
    ::setfsgid(0);
  });
  return folders_.Fill(files);
}

void SavedFiles::NoteShared(const snapshot::Folders& files) {
  shared_.clear();
  for (const auto& [digest, place] : snapshot::ContentsOf(files)) shared_.insert(digest);
}

llvm::Error SavedFiles::SendFolders(bool only_news) {
  ::sync();  // What was written to an overlay through a mapping.
  if (!only_news) shared_.clear();
  CORDON_ASSIGN(const snapshot::Folders files, folders_.List(known_));
  CORDON_TRY(snapshot::WriteArchive(files, shared_, [&](std::string_view part) {
    return host_.SendAndWait(enforcer::vm::FilesPart{std::string(part)});
  }));
  NoteShared(files);
  return llvm::Error::success();
}

llvm::Expected<std::unique_ptr<snapshot::Pause>> SavedFiles::Send(pid_t init, bool only_news) {
  auto pause = snapshot::Pause::Begin(init, snapshot::Pause::Scope::kWorkload);
  const std::string failure = llvm::toString(pause ? SendFolders(only_news) : pause.takeError());
  CORDON_TRY(host_.SendAndWait(enforcer::vm::FilesSent{failure}));
  return pause ? std::move(*pause) : nullptr;
}

}  // namespace cordon::guest
