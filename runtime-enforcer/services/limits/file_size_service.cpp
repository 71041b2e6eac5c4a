#include "runtime-enforcer/services/limits/file_size_service.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "compiler/policy/level_traits.h"
#include "runtime-enforcer/monitor/attribution.h"
#include "runtime-enforcer/services/limits/hit_log.h"

namespace cordon::enforcer {
namespace {

class FileSizeService : public Service, public HitWatcher {
 public:
  FileSizeService(const Setting<uint64_t>& limit, audit::Basis basis)
      : bytes_(limit.value), hits_("file-size", audit::EventVerdict::kDeny, limit, basis) {}

  llvm::Error Prepare(const Job& job, Setup& setup) override {
    // The guest's init sets the limit inside. On the host it would limit gVisor's memory, which is
    // a file.
    if (TraitsOf(job.level).limits_pids_and_file_size) return llvm::Error::success();
    rlimit limit{};
    if (::getrlimit(RLIMIT_FSIZE, &limit) != 0) return SysError("read", "RLIMIT_FSIZE");
    // The kernel compares with a signed offset.
    const rlim_t most = std::min<rlim_t>(bytes_, INT64_MAX);
    limit = {std::min(limit.rlim_cur, most), std::min(limit.rlim_max, most)};
    setup.hooks.push_back({ChildHook::When::kWorkload, "limit the size of files", {}, [limit] {
                             return ::setrlimit(RLIMIT_FSIZE, &limit) == 0;
                           }});
    return llvm::Error::success();
  }

  llvm::Error Begin(LiveRun& run) override {
    run_ = &run;
    return llvm::Error::success();
  }

  llvm::Error OnFileTooLarge(const Caller& writer) override { return hits_.Add(*run_, 1, writer); }

  llvm::Error Finish(audit::RunEnd& end) override {
    audit::Outcome& outcome = end.outcome;
    if (outcome.kind == audit::OutcomeKind::kSignaled && outcome.signal == SIGXFSZ) {
      outcome.kind = audit::OutcomeKind::kFileSizeLimit;
      outcome.message = "the command wrote too large a file and was killed by " + hits_.Limit();
      told_ = true;
      if (hits_.total() == 0) CORDON_TRY(hits_.Add(*run_, 1));  // The process was not being traced.
    }
    return hits_.Flush(*run_);
  }

  std::string Summary() const override {
    return told_ ? "" : hits_.Summary("refused", "write", "writes");
  }

 private:
  uint64_t bytes_;
  HitLog hits_;
  LiveRun* run_ = nullptr;
  bool told_ = false;
};

}  // namespace

std::unique_ptr<Service> MakeFileSizeService(const Setting<uint64_t>& limit, audit::Basis basis) {
  return std::make_unique<FileSizeService>(limit, basis);
}

}  // namespace cordon::enforcer
