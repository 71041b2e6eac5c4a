#include "runtime-enforcer/services/keep/kept_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "audit/journal/json_reader.h"
#include "audit/journal/json_writer.h"
#include "audit/store/layout.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/sha256.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kIdDigits = 16;
constexpr size_t kMaxOwnerBytes = 16 << 20;
constexpr const char* kOwnerName = "owner.json";

std::string AllKept(const std::string& store) { return ChildOf(store, "kept"); }

std::string OwnerJson(const KeptOwner& owner) {
  std::string json;
  audit::JsonWriter(json)
      .BeginObject()
      .String("policy", owner.policy)
      .String("policy_file", owner.policy_file)
      .String("project", owner.project)
      .String("target", owner.target)
      .StringMap("params", owner.params)
      .EndObject();
  return json + "\n";
}

// The folder may be cleared between our making it and our getting the lock.
llvm::Expected<UniqueFd> MakeAndLock(const std::string& folder) {
  while (true) {
    CORDON_TRY(MakeDirectories(folder, audit::kFolderMode));
    llvm::Expected<UniqueFd> lock = audit::OpenLocked(folder, O_RDONLY | O_DIRECTORY, LOCK_SH);
    if (!lock) {
      if (const int error = ErrnoOf(lock.takeError()); error != ENOENT)
        return SysError("lock", folder, error);
    } else if (struct stat status; ::fstat(lock->get(), &status) != 0 || status.st_nlink > 0) {
      return lock;
    }
  }
}

}  // namespace

llvm::Expected<OpenKept> OpenKeptFolder(const std::string& store, const KeptOwner& owner) {
  const std::string json = OwnerJson(owner);
  const std::string folder = ChildOf(AllKept(store), Sha256Hex(json).substr(0, kIdDigits));
  OpenKept kept{.files = ChildOf(folder, "files")};
  CORDON_ASSIGN(kept.lock, MakeAndLock(folder));
  // The time of this file is that of the last use.
  if (::utimensat(kept.lock.get(), kOwnerName, nullptr, 0) != 0)
    CORDON_TRY(ReplaceFile(ChildOf(folder, kOwnerName), json, audit::kFileMode));
  // The last workload may have taken away its own access.
  if (::chmod(kept.files.c_str(), audit::kFolderMode) != 0)
    CORDON_TRY(MakeDirectories(kept.files, audit::kFolderMode));
  return kept;
}

llvm::Expected<std::vector<KeptFolder>> ListKeptFolders(const std::string& store) {
  std::vector<KeptFolder> folders;
  if (!audit::Exists(AllKept(store))) return folders;
  CORDON_ASSIGN(const std::vector<FolderEntry> entries, ListFolder(AllKept(store)));
  audit::LightJsonParser parser;
  for (const FolderEntry& entry : entries) {
    if (!audit::IsHex(entry.name)) continue;
    const std::string file = ChildOf(ChildOf(AllKept(store), entry.name), kOwnerName);
    const audit::LightJsonObject json =
        parser.Parse(ToOptional(ReadFile(file, kMaxOwnerBytes)).value_or(""));
    struct stat status{};
    ::stat(file.c_str(), &status);
    folders.push_back({entry.name,
                       {json.Bytes("policy"), json.Bytes("policy_file"), json.Bytes("project"),
                        json.Bytes("target"), json.StringMap("params")},
                       audit::Time(std::chrono::seconds(status.st_mtime))});
  }
  std::ranges::sort(folders, {}, [](const KeptFolder& each) {
    return std::tie(each.owner.project, each.owner.policy, each.owner.target, each.id);
  });
  return folders;
}

uint64_t KeptBytes(const std::string& store, const std::string& id) {
  namespace fs = std::filesystem;
  constexpr uint64_t kBlockBytes = 512;
  uint64_t bytes = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(ChildOf(AllKept(store), id) + "/files",
                                              fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    if (struct stat status; ::lstat(entry->path().c_str(), &status) == 0)
      bytes += status.st_blocks * kBlockBytes;
  }
  return bytes;
}

llvm::Error ClearKeptFolder(const std::string& store, const KeptFolder& folder) {
  const std::string path = ChildOf(AllKept(store), folder.id);
  llvm::Expected<UniqueFd> lock =
      audit::OpenLocked(path, O_RDONLY | O_DIRECTORY, LOCK_EX | LOCK_NB);
  if (lock) {
    // The owner's file goes last, so that what an interruption leaves is still listed by name.
    CORDON_TRY(RemoveTree(ChildOf(path, "files")));
    return RemoveTree(path);
  }
  const int error = ErrnoOf(lock.takeError());
  if (error == ENOENT) return llvm::Error::success();
  if (error != EWOULDBLOCK) return SysError("lock", path, error);
  return MakeError("a run is using the kept folder " + Quoted(folder.owner.target) + " (" +
                   folder.id + "); clear it when that has ended");
}

}  // namespace cordon::enforcer
