// A saved guest in the store, which has booted but knows nothing about any run. It only saves time,
// so no failure of a snapshot may stop a run.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/levels/microvm/sparse_file.h"
#include "runtime-enforcer/levels/microvm/vmm.h"
#include "support/error.h"

namespace cordon::enforcer {

class Snapshot {
 public:
  // A snapshot is valid only for the same `machine`, and only until the host restarts.
  Snapshot(const std::string& store, const std::string& machine);

  // False if there is none.
  bool Open();
  // What Save was given, or nothing if the file is damaged. Only after Open.
  std::optional<std::string_view> Content() const;
  const std::string& path() const { return path_; }
  // Whether the file that was opened is the one at `path`.
  bool IsAt(const std::string& path) const { return file_ && file_->IsAt(path); }

  // Stores what `produce` passes to its sink. `produce` is not called if the disk is nearly full.
  llvm::Error Save(llvm::function_ref<llvm::Error(SnapshotSink)> produce) const;
  void Discard() const;

  // Discards the snapshot. RecentFailure then returns `reason` for an hour, so that runs do not try
  // again.
  void GiveUp(const std::string& reason) const;
  std::optional<std::string> RecentFailure() const;

 private:
  std::string folder_;
  std::string path_;
  std::optional<SparseFile> file_;
};

}  // namespace cordon::enforcer
