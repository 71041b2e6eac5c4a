// The file is the VMM's stream and then a CRC-64 of it. Neither VMM checks the guest's memory, so
// each would run a guest whose memory is damaged.
#include "runtime-enforcer/levels/microvm/snapshot.h"

#include <fcntl.h>
#include <lzma.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <ctime>

#include "audit/store/layout.h"
#include "runtime-enforcer/levels/microvm/boot_cache.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/sha256.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {
namespace {

constexpr uint64_t kRoomForASnapshot = uint64_t{1} << 30;
constexpr time_t kSecondsBetweenAttempts = 3600;
constexpr size_t kMaxReasonBytes = 1024;
constexpr const char* kFailureSuffix = ".failed";

// Covers the first `size` bytes. It skips blocks of zeros, which are most of a guest's memory.
std::string ChecksumOf(const SparseFile& file, uint64_t size) {
  uint64_t sum = size;
  for (const std::string_view whole : file.Blocks()) {
    const uint64_t offset = file.OffsetOf(whole);
    if (offset >= size) break;
    const std::string_view block = whole.substr(0, size - offset);
    if (block.find_first_not_of('\0') == std::string_view::npos) continue;
    sum = ::lzma_crc64(reinterpret_cast<const uint8_t*>(block.data()), block.size(), sum + offset);
  }
  return {reinterpret_cast<const char*>(&sum), sizeof sum};
}

}  // namespace

// The host's restart may have changed its processor, or lost a file that was not yet on the disk.
Snapshot::Snapshot(const std::string& store, const std::string& machine)
    : folder_(store + "/boot/snapshots") {
  const std::string boot = ToOptional(ReadFile("/proc/sys/kernel/random/boot_id", 64)).value_or("");
  path_ = ChildOf(folder_, Sha256Hex(boot + machine));
}

bool Snapshot::Open() {
  if (!MarkBootFileUsed(path_)) return false;
  file_ = ToOptional(SparseFile::Open(path_));
  return true;
}

std::optional<std::string_view> Snapshot::Content() const {
  if (!file_) return std::nullopt;
  const llvm::StringRef whole = file_->bytes();
  const llvm::StringRef sum = whole.take_back(sizeof(uint64_t));
  const std::string_view content = whole.drop_back(sum.size());
  if (content.empty() || ChecksumOf(*file_, content.size()) != sum) return std::nullopt;
  return content;
}

llvm::Error Snapshot::Save(llvm::function_ref<llvm::Error(SnapshotSink)> produce) const {
  CORDON_TRY(MakeDirectories(folder_, audit::kFolderMode));
  if (struct statvfs disk;
      ::statvfs(folder_.c_str(), &disk) != 0 || disk.f_bavail * disk.f_frsize < kRoomForASnapshot) {
    return MakeError("the store's disk has less than 1 GiB free");
  }
  const UniqueFd file(::open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0400));
  if (!file) return SysError("create a file in", folder_);
  CORDON_TRY(produce([&](uint64_t hole, std::string_view bytes) -> llvm::Error {
    if (::lseek(file.get(), static_cast<off_t>(hole), SEEK_CUR) < 0)
      return SysError("write", path_);
    return WriteAll(file.get(), bytes, path_);
  }));
  const std::string link = "/proc/self/fd/" + std::to_string(file.get());
  CORDON_ASSIGN(const SparseFile written, SparseFile::Open(link));
  CORDON_TRY(WriteAll(file.get(), ChecksumOf(written, written.bytes().size()), path_));
  // Another run may have saved one first.
  if (::linkat(AT_FDCWD, link.c_str(), AT_FDCWD, path_.c_str(), AT_SYMLINK_FOLLOW) != 0 &&
      errno != EEXIST) {
    return SysError("create", path_);
  }
  ::unlink((path_ + kFailureSuffix).c_str());
  TrimBootFiles(folder_);
  return llvm::Error::success();
}

void Snapshot::Discard() const { ::unlink(path_.c_str()); }

void Snapshot::GiveUp(const std::string& reason) const {
  Discard();
  llvm::consumeError(
      ReplaceFile(path_ + kFailureSuffix, reason.substr(0, kMaxReasonBytes), audit::kFileMode));
  TrimBootFiles(folder_);
}

std::optional<std::string> Snapshot::RecentFailure() const {
  const std::string note = path_ + kFailureSuffix;
  if (struct stat status; ::stat(note.c_str(), &status) != 0 ||
                          status.st_mtime + kSecondsBetweenAttempts < std::time(nullptr)) {
    return std::nullopt;
  }
  return ToOptional(ReadFile(note, kMaxReasonBytes));
}

}  // namespace cordon::enforcer
