#include "compiler/targets/cgroup.h"

#include <llvm/Support/MathExtras.h>

#include "support/text.h"

namespace cordon {
namespace {

// The scheduler's bounds, in microseconds.
constexpr uint64_t kUsualPeriod = 100'000;
constexpr uint64_t kLongestPeriod = 1'000'000;
constexpr uint64_t kSmallestQuota = 1'000;
constexpr uint64_t kLargestQuota = (uint64_t{1} << 44) - 1;

constexpr uint64_t kMostPids = 4'194'304;

llvm::Error CheckRange(const Setting<uint64_t>& limit, uint64_t least, uint64_t most,
                       const std::string& range) {
  if (limit.value >= least && limit.value <= most) return llvm::Error::success();
  return MakeError(Printable(limit.origin.ToString()) + ": a cgroup takes " + range);
}

}  // namespace

CpuQuota CpuQuotaOf(uint64_t thousandths) {
  const auto quota_in = [&](uint64_t period) { return thousandths * (period / 1000); };
  const uint64_t period = quota_in(kUsualPeriod) < kSmallestQuota ? kLongestPeriod : kUsualPeriod;
  return {quota_in(period), period};
}

llvm::Expected<CgroupSettings> CgroupSettingsFor(const Limits& limits) {
  CgroupSettings settings;
  if (limits.cpu) {
    constexpr uint64_t kMostMillicores = kLargestQuota / (kUsualPeriod / 1000);
    CORDON_TRY(CheckRange(*limits.cpu, 1, kMostMillicores,
                          "'cpu' from 0.001 to " + std::to_string(kMostMillicores / 1000)));
    const CpuQuota cpu = CpuQuotaOf(limits.cpu->value);
    const std::string quota = std::to_string(cpu.quota);
    settings.v2.push_back({"cpu.max", quota + " " + std::to_string(cpu.period)});
    settings.v1.push_back({"cpu.cfs_period_us", std::to_string(cpu.period)});
    settings.v1.push_back({"cpu.cfs_quota_us", quota});
  }
  if (limits.memory) {
    // v1 counts memory and swap together; v2 counts swap on its own.
    const uint64_t swap = limits.swap ? limits.swap->value : 0;
    const uint64_t both = llvm::SaturatingAdd(limits.memory->value, swap);
    const std::string bytes = std::to_string(limits.memory->value);
    settings.v2.push_back({"memory.max", bytes});
    settings.v2.push_back({"memory.swap.max", std::to_string(swap)});
    settings.v1.push_back({"memory.limit_in_bytes", bytes});
    settings.v1.push_back({"memory.memsw.limit_in_bytes", std::to_string(both)});
  }
  if (limits.pids) {
    CORDON_TRY(
        CheckRange(*limits.pids, 1, kMostPids, "'pids' from 1 to " + std::to_string(kMostPids)));
    settings.v2.push_back({"pids.max", std::to_string(limits.pids->value)});
    settings.v1.push_back(settings.v2.back());
  }
  if (limits.io) {
    CORDON_TRY(CheckRange(*limits.io, 2, UINT64_MAX, "'io' from 2 bytes a second"));
    const std::string rate = std::to_string(limits.io->value);
    settings.v2_each_disk.push_back({"io.max", "rbps=" + rate + " wbps=" + rate});
    settings.v1_each_disk.push_back({"blkio.throttle.read_bps_device", rate});
    settings.v1_each_disk.push_back({"blkio.throttle.write_bps_device", rate});
  }
  return settings;
}

}  // namespace cordon
