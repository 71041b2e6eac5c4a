#include "runtime-enforcer/monitor/covers/tracked_files.h"

#include <sys/stat.h>

#include <algorithm>

#include "runtime-enforcer/admission/cache_entry.h"
#include "runtime-enforcer/monitor/covers/git_query.h"
#include "runtime-enforcer/sandbox/late_mounts.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kMaxShownBytes = kMaxScratchBytes;
constexpr size_t kMaxIndexBytes = 1 << 30;

bool IsReadable(const std::string& on_host, const CoverNames& names,
                const std::vector<MountStep>& steps) {
  return std::ranges::any_of(steps, [&](const MountStep& step) {
    if (!step.ShowsHostFiles() || !IsWithin(on_host, step.source)) return false;
    const std::string inside = Rebase(on_host, step.source, step.target);
    const std::optional<MountStep> cover = names.At(inside).cover;
    return &names.ProviderOf(inside) == &step && (!cover || cover->kind != MountStep::Kind::kHide);
  });
}

// Bytes of the index that change whenever its entry for `name` does, and are empty if it has none.
// That spares most runs the start of git. In versions 2 and 3, a name is whole and follows its
// object's id. Version 4 shortens names, and a split index has some in another file.
std::string EntryBytes(const std::string& index, const std::string& name) {
  constexpr size_t kIdAndFlags = 36;
  constexpr std::string_view kSplitMark("link\0", 5);
  if (index.size() <= 8 || index[7] > 3 || index.find(kSplitMark) != std::string::npos)
    return index;
  std::string bytes;
  const std::string needle = name + '\0';
  for (size_t at = index.find(needle, kIdAndFlags); at != std::string::npos;
       at = index.find(needle, at + 1)) {
    bytes += index.substr(at - kIdAndFlags, kIdAndFlags);
  }
  return bytes;
}

std::optional<std::string> IndexedContent(const std::string& git_folder, const std::string& name) {
  const std::string index = ReadPlainFile(git_folder + "/index", kMaxIndexBytes).value_or("");
  const std::string bytes = EntryBytes(index, name);
  if (bytes.empty() || name.find_first_of("\n\r") != std::string::npos) return std::nullopt;
  const CacheEntry entry("tracked", git_folder + '\0' + name + '\0' + bytes);
  std::optional<std::string> answer = entry.Read();
  if (!answer) {
    answer = ToOptional(CatFile({"--git-dir", git_folder}, ":0:" + name + "\n")).value_or("");
    if (!answer->empty() && answer->size() <= kMaxShownBytes) entry.Write(*answer);
  }
  llvm::StringRef rest = *answer;
  const std::optional<GitObject> blob = TakeObject(rest, "blob");
  if (!blob || blob->content.size() > kMaxShownBytes) return std::nullopt;
  return blob->content.str();
}

}  // namespace

std::optional<std::string> ShowTrackedContent(MountStep& cover, const CoverNames& names,
                                              const std::vector<MountStep>& steps) {
  const std::string file = names.OnHost(cover.target);
  struct stat status;
  if (cover.kind != MountStep::Kind::kHide || cover.is_folder || cover.origin.file.empty() ||
      file.empty() || ::lstat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  cover.source.clear();
  cover.mode = MountStep().mode;
  const std::optional<Checkout> checkout = CheckoutOf(file);
  if (!checkout) return std::nullopt;
  const auto& [top, git_folder] = *checkout;
  // With alternates, git could find an object that the workload cannot.
  const std::string objects = CommonFolderOf(git_folder) + "/objects";
  if (ToOptional(RealPath(objects)) != objects || !IsReadable(objects, names, steps) ||
      !IsReadable(git_folder + "/index", names, steps) ||
      ::access((objects + "/info/alternates").c_str(), F_OK) == 0) {
    return std::nullopt;
  }
  if (auto content = IndexedContent(git_folder, Rebase(file, top, "/").substr(1))) {
    cover.source = std::move(*content);
    cover.mode = (status.st_mode & S_IXUSR) != 0 ? "0555" : "0444";
  }
  return git_folder;
}

}  // namespace cordon::enforcer
