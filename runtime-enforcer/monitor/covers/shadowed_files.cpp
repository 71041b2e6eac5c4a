#include "runtime-enforcer/monitor/covers/shadowed_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "audit/store/layout.h"
#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/monitor/covers/git_query.h"
#include "support/files.h"
#include "support/packing.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

// Each shadow adds a mount and holds a descriptor.
constexpr int kMaxShadowMounts = 5000;
constexpr size_t kMaxShadowedFiles = 256;

// By path, the identity that the file had.
using StaleList = std::map<std::string, std::string>;

// Not a CacheEntry, which an upgrade would drop.
std::string StaleListFile() {
  return ToOptional(audit::StoreLocation()).value_or("/dev/null") + "/cache/stale-files";
}

StaleList ReadStaleList() {
  StaleList list;
  if (!Unpack(ToOptional(ReadFile(StaleListFile(), 1 << 20)).value_or(""), list)) return {};
  std::erase_if(list, [](const auto& each) { return FileIdentity(each.first) != each.second; });
  return list;
}

}  // namespace

std::vector<std::string> StaleFiles() {
  std::vector<std::string> paths;
  for (const auto& [path, identity] : ReadStaleList()) paths.push_back(path);
  return paths;
}

void NoteStaleFile(const std::string& on_host) {
  StaleList list = ReadStaleList();
  list[on_host] = FileIdentity(on_host);
  const std::string file = StaleListFile();
  llvm::consumeError(MakeDirectories(ParentOf(file), audit::kFolderMode));
  llvm::consumeError(ReplaceFile(file, Pack(list), audit::kFileMode));
}

bool ShadowedFiles::Remove(const LateMounts& view, const std::string& path, const Origin& rule) {
  const UniqueFd file = view.Open(path, O_PATH | O_NOFOLLOW);
  const std::optional<std::string> content = ReadPlainFile(file.get(), kMaxScratchBytes);
  struct stat status;
  if (!content || ::fstat(file.get(), &status) != 0 || mounts_ >= kMaxShadowMounts ||
      (shadows_.size() >= kMaxShadowedFiles && !shadows_.contains(path))) {
    return false;
  }
  const auto [entry, is_new] = shadows_.try_emplace(path);
  Shadow& shadow = entry->second;
  if (is_new) shadow.content = *content;
  shadow.scratch = {.kind = MountStep::Kind::kHide,
                    .target = path,
                    .is_folder = false,
                    .writable = true,
                    .mode = (status.st_mode & S_IXUSR) != 0 ? "0555" : "0444",
                    .origin = rule};
  shadow.is_removed = true;
  return true;
}

bool ShadowedFiles::IsRemoved(const std::string& path) const {
  const auto found = shadows_.find(path);
  return found != shadows_.end() && found->second.is_removed;
}

llvm::Error ShadowedFiles::Create(const LateMounts& view, const std::string& path, Lasts lasts) {
  Shadow& shadow = shadows_.at(path);
  ++mounts_;
  CORDON_TRY(view.Add({&shadow.scratch, 1}));
  shadow.is_removed = false;
  shadow.file = view.Open(path, O_PATH | O_NOFOLLOW);
  if (lasts == Lasts::kUntilNextCall) brief_ = path;
  return llvm::Error::success();
}

llvm::Error ShadowedFiles::OnNextCall(const LateMounts& view) {
  if (brief_.empty()) return llvm::Error::success();
  const std::string path = std::exchange(brief_, {});
  return view.RemoveScratch(shadows_.at(path).file.get(), path);
}

std::vector<MountStep> ShadowedFiles::Changed() const {
  std::vector<MountStep> changed;
  for (const auto& [path, shadow] : shadows_) {
    if (shadow.is_removed || ReadPlainFile(shadow.file.get(), kMaxScratchBytes) != shadow.content)
      changed.push_back(shadow.scratch);
  }
  return changed;
}

}  // namespace cordon::enforcer
