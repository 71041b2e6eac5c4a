#include "runtime-enforcer/services/snapshot/files/private_folders.h"

#include <sys/socket.h>

#include <array>

#include "runtime-enforcer/sandbox/channel.h"
#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/services/snapshot/files/write.h"
#include "support/files.h"
#include "support/paths.h"
#include "support/text.h"

namespace cordon::snapshot {

using enforcer::MountStep;

bool IsPrivateFolder(const MountStep& step) {
  return step.kind == MountStep::Kind::kTmpfs && !IsWithin(step.target, kSharedMemory);
}

std::set<std::string> MountPointsIn(const MountStep& folder, const std::vector<MountStep>& steps) {
  std::set<std::string> points;
  for (const MountStep& step : steps) {
    if (!step.IsCover() && step.target != folder.target && IsWithin(step.target, folder.target) &&
        enforcer::Providing(steps, ParentOf(step.target)).target == folder.target) {
      points.insert(enforcer::Rebase(step.target, folder.target, "/"));
    }
  }
  return points;
}

llvm::Error PrivateFolders::Ask(std::vector<MountStep>& steps) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    return SysError("create", "a socket");
  sockets_ = {UniqueFd(ends[0]), UniqueFd(ends[1])};
  for (MountStep& step : steps) {
    if (!IsPrivateFolder(step)) continue;
    step.saver = sockets_.far.get();
    folders_.push_back(
        {{.name = step.target, .is_in_memory = true, .mount_points = MountPointsIn(step, steps)}});
  }
  return llvm::Error::success();
}

llvm::Error PrivateFolders::Receive() {
  for (Folder& folder : folders_) {
    std::optional<enforcer::Received> received = enforcer::Receive(sockets_.near.get());
    if (!received || !received->fd)
      return MakeError("the sandbox's init did not hand over " + Quoted(folder.options.name));
    folder.fd = std::move(received->fd);
    folder.options.is_layer = received->message.value != 0;
  }
  sockets_ = {};
  return llvm::Error::success();
}

llvm::Error PrivateFolders::Fill(const Folders& files) const {
  for (const Folder& folder : folders_) {
    const auto found = files.find(folder.options.name);
    if (found != files.end()) CORDON_TRY(Write(found->second, folder.fd.get(), found->first));
  }
  return llvm::Error::success();
}

llvm::Expected<Folders> PrivateFolders::List(Known& known) const {
  Folders files;
  for (const Folder& folder : folders_) {
    WalkOptions options = folder.options;
    options.known = &known[options.name];
    CORDON_ASSIGN(files[options.name], Walk(folder.fd.get(), options));
  }
  return files;
}

}  // namespace cordon::snapshot
