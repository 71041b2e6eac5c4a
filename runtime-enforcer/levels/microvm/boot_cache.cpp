#include "runtime-enforcer/levels/microvm/boot_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <ctime>

#include <llvm/Support/MathExtras.h>

#include "audit/store/layout.h"
#include "compiler/targets/guest_plan.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/helpers.h"
#include "support/sha256.h"

namespace cordon::enforcer {
namespace {

constexpr size_t kKept = 4;
constexpr time_t kInUseSeconds = 60;  // Another run may be about to open it.
constexpr size_t kMaxInitrdBytes = size_t{1} << 30;

}  // namespace

bool MarkBootFileUsed(const std::string& path) {
  return ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0;
}

void TrimBootFiles(const std::string& folder) {
  llvm::Expected<std::vector<FolderEntry>> entries = ListFolder(folder);
  if (llvm::errorToBool(entries.takeError())) return;
  std::vector<std::pair<time_t, std::string>> files;
  for (const FolderEntry& entry : *entries) {
    std::string path = ChildOf(folder, entry.name);
    if (struct stat status; ::lstat(path.c_str(), &status) == 0)
      files.emplace_back(status.st_mtime, std::move(path));
  }
  std::ranges::sort(files, std::greater());
  for (size_t i = kKept; i < files.size(); ++i) {
    if (files[i].first + kInUseSeconds < std::time(nullptr)) ::unlink(files[i].second.c_str());
  }
}

llvm::Expected<BootInitrd> MakeInitrd(const std::string& store, const VmFile& modules) {
  CORDON_ASSIGN(const std::string helper, FindHelper("guest-init"));
  CORDON_ASSIGN(std::string init, ReadFile(helper, kMaxInitrdBytes));
  const std::string folder = store + "/boot/initrds";
  BootInitrd initrd{.init_digest = Sha256Hex(init)};
  initrd.path = ChildOf(folder, Sha256Hex(initrd.init_digest + modules.digest));
  const auto archive = [](std::string bytes) {
    return Cpio(std::array{CpioFile{"init", 0755, std::move(bytes)}});
  };
  // A crash may have truncated the file.
  const uint64_t padded = llvm::alignTo(modules.size, 4);
  const uint64_t size = padded + archive("").size() + llvm::alignTo(init.size(), 4);
  if (struct stat status; ::stat(initrd.path.c_str(), &status) == 0 &&
                          static_cast<uint64_t>(status.st_size) == size &&
                          MarkBootFileUsed(initrd.path)) {
    return initrd;
  }
  std::string bytes;
  if (!modules.path.empty()) {
    CORDON_ASSIGN(bytes, ReadFile(modules.path, kMaxInitrdBytes));
    if (Sha256Hex(bytes) != modules.digest)
      return MakeError("the guest's initrd has been damaged; run `cordon vm prepare`");
  }
  bytes.resize(padded);
  CORDON_TRY(MakeDirectories(folder, audit::kFolderMode));
  CORDON_TRY(ReplaceFile(initrd.path, bytes + archive(std::move(init)), 0400));
  TrimBootFiles(folder);
  return initrd;
}

}  // namespace cordon::enforcer
