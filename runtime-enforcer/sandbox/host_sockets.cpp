#include "runtime-enforcer/sandbox/host_sockets.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include "support/files.h"
#include "support/folders.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxTableBytes = size_t{256} << 20;
// The limit for each mount, which is searched breadth first.
constexpr size_t kSearchedEntries = 4000;

void AddIfSocket(const std::string& path, std::set<std::string>& sockets) {
  if (struct stat status; ::stat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return;
  llvm::Expected<std::string> real = RealPath(path);
  if (real) sockets.insert(*real);
  llvm::consumeError(real.takeError());
}

// Adds the sockets of our network namespace, under the names that they were bound to.
llvm::Error AddBound(std::set<std::string>& sockets) {
  CORDON_ASSIGN(const std::string table, ReadFile("/proc/self/net/unix", kMaxTableBytes));
  llvm::SmallVector<llvm::StringRef> lines;
  llvm::StringRef(table).split(lines, '\n');
  std::set<llvm::StringRef> names;
  for (llvm::StringRef line : lines) {
    for (int field = 0; field < 7; ++field) line = line.ltrim(' ').split(' ').second;
    if (StartsWith(line, "/")) names.insert(line);
  }
  for (const llvm::StringRef name : names) AddIfSocket(name.str(), sockets);
  return llvm::Error::success();
}

// Finds sockets that were renamed, bound by a relative name, or made in another network namespace.
void Search(const std::string& top, std::set<std::string>& sockets) {
  size_t seen = 0;
  for (std::deque folders = {top}; !folders.empty() && seen < kSearchedEntries;
       folders.pop_front()) {
    llvm::Expected<std::vector<FolderEntry>> entries = ListFolder(folders.front());
    if (llvm::errorToBool(entries.takeError())) continue;
    seen += entries->size();
    for (const FolderEntry& entry : *entries) {
      if (entry.type == DT_DIR) folders.push_back(ChildOf(folders.front(), entry.name));
      if (entry.type == DT_SOCK) sockets.insert(ChildOf(folders.front(), entry.name));
    }
  }
}

}  // namespace

llvm::Expected<std::set<std::string>> FindHostSockets(const std::vector<MountStep>& steps,
                                                      const MountTable& table) {
  std::set<std::string> sockets;
  CORDON_TRY(AddBound(sockets));
  for (const MountStep& step : steps) {
    if (step.kind != MountStep::Kind::kBind || !step.is_folder) continue;
    if (!step.IsSystem()) Search(step.source, sockets);
    // A socket can itself be a mount point, as when a container is given its engine's socket.
    for (const HostMount& mount : table.mounts()) {
      if (mount.root != "/" && IsWithin(mount.point, step.source))
        AddIfSocket(mount.point, sockets);
    }
  }
  for (const MountStep& step : steps) {
    if (step.kind != MountStep::Kind::kSocket) continue;
    for (const std::string& alias : table.Aliases(step.source)) sockets.erase(alias);
  }
  return sockets;
}

}  // namespace cordon::enforcer
