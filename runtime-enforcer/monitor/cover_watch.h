// A cover is a mount on one file. When the host replaces that file, as editors do, the new one is
// bare, and nothing can prevent that. So the monitor looks often, and ends the run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/sandbox/cover_set.h"

namespace cordon::enforcer {

class CoverWatch : public Service {
 public:
  // Must be made before the covers are mounted, so that no replacement falls in between.
  explicit CoverWatch(const std::vector<CoveredPath>& paths);

  llvm::Error Begin(LiveRun& run) override;
  llvm::Error Finish(audit::RunEnd& /*end*/) override { return Check(); }
  std::string Summary() const override { return summary_; }

 private:
  // Device, inode and birth time: a file system gives a freed inode's number out again at once.
  using Identity = std::tuple<uint32_t, uint32_t, uint64_t, int64_t, uint32_t>;
  struct Watched {
    CoveredPath path;
    std::optional<Identity> identity;
    bool reported = false;
  };

  static std::optional<Identity> Identify(const std::string& path);

  // Journals each change. An error says that a cover is gone.
  llvm::Error Check();

  LiveRun* run_ = nullptr;
  std::vector<Watched> watched_;
  std::string summary_;
};

}  // namespace cordon::enforcer
