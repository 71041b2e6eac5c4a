// A guest that has booted and has been told nothing of any run, as the store keeps it. It only
// saves time, so nothing that goes wrong with it is a reason to stop a run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <llvm/Support/MemoryBuffer.h>

#include "runtime-enforcer/levels/microvm/vmm.h"
#include "support/error.h"

namespace cordon::enforcer {

class Snapshot {
 public:
  // It serves only the same `machine`, and only until the host restarts.
  Snapshot(const std::string& store, const std::string& machine);

  // False if there is none.
  bool Open();
  // What Save was given, or nothing if the file is damaged. Only after Open.
  std::optional<std::string_view> Content() const;

  // Keeps what `produce` passes to its sink. It is not called if the disk has little room.
  llvm::Error Save(llvm::function_ref<llvm::Error(SnapshotSink)> produce) const;
  void Discard() const;

  // Discards it, and for an hour RecentFailure gives `reason`, so that runs do not try again.
  void GiveUp(const std::string& reason) const;
  std::optional<std::string> RecentFailure() const;

 private:
  std::string folder_;
  std::string path_;
  std::unique_ptr<llvm::MemoryBuffer> file_;
};

}  // namespace cordon::enforcer
