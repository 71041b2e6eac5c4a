#include "runtime-enforcer/services/overlay/size_watch.h"

#include <fts.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <set>

namespace cordon::enforcer {
namespace {

constexpr std::chrono::milliseconds kDiskPeriod{50};
constexpr std::chrono::seconds kMeasurePeriod{2};

struct TreeSize {
  uint64_t bytes = 0;
  bool is_whole = true;
};

TreeSize SizeOfTree(std::string folder) {
  constexpr uint64_t kBlockBytes = 512;
  constexpr uint64_t kLeastBytes = 1024;  // As in a tmpfs, so that empty files count too.
  const std::array<char*, 2> roots = {folder.data(), nullptr};
  FTS* const tree = ::fts_open(roots.data(), FTS_PHYSICAL | FTS_NOCHDIR, nullptr);
  TreeSize size{.is_whole = tree != nullptr};
  if (tree == nullptr) return size;
  std::set<ino_t> linked;
  while (const FTSENT* const entry = ::fts_read(tree)) {
    if (entry->fts_info == FTS_NS || entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR) {
      size.is_whole = size.is_whole && entry->fts_errno == ENOENT;
    } else if (entry->fts_info != FTS_DP) {
      const struct stat& status = *entry->fts_statp;
      const bool is_counted =
          S_ISREG(status.st_mode) && status.st_nlink > 1 && !linked.insert(status.st_ino).second;
      size.bytes +=
          std::max<uint64_t>(is_counted ? 0 : status.st_blocks * kBlockBytes, kLeastBytes);
    }
  }
  ::fts_close(tree);
  return size;
}

}  // namespace

SizeWatch::SizeWatch(const Setting<uint64_t>& size, std::string upper, LiveRun& run)
    : limit_(size.value),
      upper_(std::move(upper)),
      run_(run),
      hits_("size", audit::EventVerdict::kKill, size),
      disk_(UsedOnDisk()),
      first_disk_(disk_),
      measured_(Clock::now()) {
  run.Every(kDiskPeriod, [this] {
    Check();
    return llvm::Error::success();
  });
}

uint64_t SizeWatch::UsedOnDisk() const {
  struct statvfs disk{};
  return ::statvfs(upper_.c_str(), &disk) == 0 ? (disk.f_blocks - disk.f_bfree) * disk.f_frsize : 0;
}

// Other programs free space too, so it also measures now and then, in a small share of its time.
void SizeWatch::Check() {
  const uint64_t disk = UsedOnDisk();
  disk_ = std::min(disk_, disk);
  const Clock::duration age = Clock::now() - measured_;
  const bool may_be_full = size_ + (disk - disk_) > limit_;
  if (age < (may_be_full ? cost_ : kMeasurePeriod + 100 * cost_)) return;
  Measure();
  if (size_ > limit_) run_.End(Exceeded());
}

void SizeWatch::Measure() {
  const Clock::time_point start = Clock::now();
  disk_ = UsedOnDisk();
  const TreeSize size = SizeOfTree(upper_);
  // A folder that the workload has closed may hold all that the disk has gained.
  size_ = std::max(size.bytes, size.is_whole ? 0 : disk_ - std::min(disk_, first_disk_));
  measured_ = Clock::now();
  cost_ = measured_ - start;
}

audit::Outcome SizeWatch::Exceeded() const {
  return {audit::OutcomeKind::kOutputLimit, 128 + SIGKILL, SIGKILL,
          "the overlay grew too large and the run was ended by " + hits_.Limit() +
              "; its changes are kept"};
}

llvm::Error SizeWatch::Finish(audit::Outcome& outcome) {
  if (size_ <= limit_) Measure();
  if (size_ <= limit_) return llvm::Error::success();
  if (outcome.kind == audit::OutcomeKind::kExited || outcome.kind == audit::OutcomeKind::kSignaled)
    outcome = Exceeded();
  return hits_.Add(run_, 1);
}

}  // namespace cordon::enforcer
