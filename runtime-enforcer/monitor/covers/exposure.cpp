#include "runtime-enforcer/monitor/covers/exposure.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Format.h>
#include <llvm/Support/raw_ostream.h>

#include "support/files.h"
#include "support/folders.h"

namespace cordon::enforcer {
namespace {

std::vector<FolderEntry> EntriesOf(const std::string& folder) {
  return ToOptional(ListFolder(folder)).value_or(std::vector<FolderEntry>());
}

// The kernel does not say which files wait in a Unix socket, so any may be the one.
bool HasQueuedFiles(const std::string& info) {
  const std::string text = ToOptional(ReadFile(info, 4096)).value_or("");
  const llvm::StringRef count = llvm::StringRef(text).split("scm_fds:").second.ltrim();
  return !count.empty() && count.front() != '0';
}

// A link in /proc/PID/fd has the mode of its descriptor, and none if that is only a path, which can
// be opened again.
bool HasOpen(const std::string& task, const struct stat& file, Holding how) {
  for (const FolderEntry& entry : EntriesOf(task + "/fd")) {
    const std::string link = task + "/fd/" + entry.name;
    struct stat status;
    if (::stat(link.c_str(), &status) != 0) continue;
    if (S_ISSOCK(status.st_mode) && how == Holding::kToRead &&
        HasQueuedFiles(task + "/fdinfo/" + entry.name))
      return true;
    if (status.st_dev != file.st_dev || status.st_ino != file.st_ino ||
        ::lstat(link.c_str(), &status) != 0)
      continue;
    const mode_t mode = status.st_mode & (S_IRUSR | S_IWUSR);
    if (how == Holding::kAtAll || mode != (how == Holding::kToWrite ? S_IRUSR : S_IWUSR))
      return true;
  }
  return false;
}

bool HasMapped(const std::string& process, const struct stat& file, Holding how) {
  std::string place;
  llvm::raw_string_ostream(place) << llvm::format(" %02x:%02x ", major(file.st_dev),
                                                  minor(file.st_dev))
                                  << file.st_ino << ' ';
  const std::string maps = ToOptional(ReadFile(process + "/maps", 64 << 20)).value_or("");
  return llvm::any_of(llvm::split(maps, '\n'), [&](llvm::StringRef line) {
    const llvm::StringRef rights = line.split(' ').second.take_front(4);
    return line.contains(place) && (how != Holding::kToWrite || rights.contains('s'));
  });
}

}  // namespace

void BareHistory::Note(uint32_t event, bool workload_may_open) {
  if ((event & IN_CREATE) != 0) ++creations;
  if ((event & IN_OPEN) != 0) ++(workload_may_open ? opens : hosts_opens);
  if ((event & IN_CLOSE_WRITE) != 0) ++writes;
  if ((event & IN_CLOSE) != 0 && hosts_opens > 0) {
    --hosts_opens;
  } else if ((event & IN_CLOSE_NOWRITE) != 0 && opens > 0) {
    read = true;
  }
}

bool IsHeld(const LateMounts& view, const std::string& on_host, Holding how) {
  struct stat file;
  if (::lstat(on_host.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return false;
  for (const FolderEntry& entry : EntriesOf("/proc")) {
    pid_t pid = 0;
    if (llvm::StringRef(entry.name).getAsInteger(10, pid) || !view.Holds(pid)) continue;
    const std::string process = "/proc/" + entry.name;
    if (HasOpen(process, file, how) || HasMapped(process, file, how)) return true;
  }
  return false;
}

}  // namespace cordon::enforcer
