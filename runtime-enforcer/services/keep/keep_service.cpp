#include "runtime-enforcer/services/keep/keep_service.h"

#include <algorithm>

#include "runtime-enforcer/sandbox/file_view.h"
#include "runtime-enforcer/services/keep/kept_folder.h"
#include "support/files.h"
#include "support/paths.h"

namespace cordon::enforcer {
namespace {

class KeepService : public Service {
 public:
  llvm::Error Prepare(const Job& job, Setup& setup) override {
    KeptOwner owner{.policy = job.policy.name};
    CORDON_ASSIGN(owner.project, RealPath("."));
    if (!job.policy_files.empty())
      owner.policy_file = ToOptional(RealPath(job.policy_files.front())).value_or("");
    // A param may name a tenant or a workspace, and one's state must not reach another.
    for (const Param& param : job.policy.params)
      owner.params[param.origin.file + ":" + param.name] = param.value.value_or("");

    for (Mount& mount : setup.mounts) {
      if (mount.kind != MountKind::kKeep) continue;
      owner.target = Path{mount.target.base, Normalised(mount.target.rest)}.ToString();
      llvm::Expected<OpenKept> kept = OpenKeptFolder(job.store, owner);
      if (!kept) return At(mount.origin, kept.takeError());
      mount.source = {.rest = kept->files.substr(1)};
      locks_.push_back(std::move(kept->lock));
    }
    return llvm::Error::success();
  }

 private:
  std::vector<UniqueFd> locks_;
};

}  // namespace

void AddKeepServices(const Job& job, Services& services) {
  if (std::ranges::count(job.policy.mounts, MountKind::kKeep, &Mount::kind) > 0)
    services.push_back(std::make_unique<KeepService>());
}

}  // namespace cordon::enforcer
