// These trials make the cgroups in this process, as a run does. A child would not have its cgroup
// to itself.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "runtime-enforcer/commands/doctor/trials.h"
#include "runtime-enforcer/services/limits/run_group.h"
#include "support/child_process.h"

namespace cordon::enforcer {
namespace {

constexpr uint64_t kTouchedBytes = 1 << 20;

// Checks only that memory is counted, because an OOM kill would alarm whoever reads the kernel's
// log.
llvm::Error Exercise(const RunGroup& group) {
  if (!group.JoinV1()) return SysError("join", "a new cgroup");
  CORDON_TRY(group.AddToV2(::getpid()));
  const void* const pages = ::mmap(nullptr, kTouchedBytes, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) return SysError("allocate", "memory");
  if (group.Use().memory_bytes.value_or(kTouchedBytes) < kTouchedBytes)
    return MakeError("a cgroup did not count its memory");
  if (group.VersionOf("pids") == 0) return llvm::Error::success();
  const bool refused = llvm::errorToBool(ChildProcess::Fork([] { return 0; }).takeError());
  return refused ? llvm::Error::success() : MakeError("a cgroup did not refuse a process");
}

}  // namespace

void TryLimits(Findings& findings) {
  const Limits limits{.memory = {{64 << 20}},
                      .cpu = {{500}},
                      .pids = {{1}},
                      .swap = {{1 << 20}},
                      .io = {{64 << 20}}};
  const std::unique_ptr<RunGroup> group = llvm::cantFail(RunGroup::Make(limits));
  const std::string failure = llvm::toString(RunInChild([&] { return Exercise(*group); }));
  const std::string fix = "start cordon in a cgroup that is delegated to this user";

  for (const Feature feature : {Feature::kMemoryLimit, Feature::kSwapLimit, Feature::kCpuLimit,
                                Feature::kPidsLimit, Feature::kIoLimit}) {
    const std::string name(FeatureName(feature));
    const auto lack = std::ranges::find(group->shortfalls(), feature, &Shortfall::feature);
    const int version = group->VersionOf(
        feature == Feature::kSwapLimit ? "memory" : name.substr(0, name.find('-')));
    if (lack != group->shortfalls().end()) {
      const bool follows = feature == Feature::kSwapLimit && version == 0;
      findings.push_back(follows ? Missing(name, "needs memory-limit", findings.back().fix)
                                 : Missing(name, lack->problem, fix));
    } else if (!failure.empty()) {
      findings.push_back(Missing(name, failure, fix));
    } else if (feature == Feature::kIoLimit && version == 1) {
      findings.push_back(Missing(name, std::string(kIoOnV1), fix));
      findings.back().status = Finding::Status::kPartial;
    } else {
      const bool scope = group->Mechanism() == "v2-systemd-scope";
      findings.push_back(
          {name, Finding::Status::kOk,
           "cgroup v" + std::to_string(version) + (scope ? ", through systemd" : "")});
    }
  }
}

}  // namespace cordon::enforcer
