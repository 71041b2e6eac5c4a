#include "compiler/targets/guest_plan.h"

#include <llvm/ADT/StringExtras.h>

#include "support/packing.h"
#include "support/sha256.h"

namespace cordon {
namespace {

constexpr std::string_view kHeading = "cordon guest plan 1 " CORDON_VERSION "\n";
constexpr uint32_t kRegularFile = 0100000;

bool IsDisk(const Mount& mount) {
  if (mount.kind == MountKind::kWrite || mount.kind == MountKind::kOverlay) return true;
  const bool is_system = mount.origin.file.starts_with("std/") &&
                         mount.source.base == Path::Base::kRoot && mount.source == mount.target;
  return mount.kind == MountKind::kRead && !is_system;
}

void AppendEntry(std::string& archive, const std::string& name, uint32_t mode,
                 std::string_view bytes) {
  const auto pad = [&] { archive.append(-archive.size() % 4, '\0'); };
  archive += "070701";
  // Inode, mode, user, group, links, time, size, four device numbers, the name's size, a checksum.
  for (const size_t field :
       std::array<size_t, 13>{0, mode, 0, 0, 1, 0, bytes.size(), 0, 0, 0, 0, name.size() + 1, 0}) {
    const std::string digits = llvm::utohexstr(field);
    archive.append(8 - digits.size(), '0') += digits;
  }
  archive.append(name) += '\0';
  pad();
  archive += bytes;
  pad();
}

}  // namespace

GuestPlan HostedPlan(const Policy& policy, const Plan& plan) {
  return {.policy = {.name = policy.name,
                     .capabilities = policy.capabilities,
                     .limits = policy.limits,
                     .user = policy.user,
                     .hostname = policy.hostname,
                     .audit = {.files = policy.audit.files}},
          .filter_spec = plan.filter_spec,
          .filter = plan.filter};
}

GuestPlan StandalonePlan(const Policy& policy, const Plan& plan) {
  GuestPlan guest = HostedPlan(policy, plan);
  guest.policy.lineage = policy.lineage;
  guest.policy.workdir = policy.workdir;
  guest.policy.mounts = policy.mounts;
  guest.policy.covers = policy.covers;
  guest.policy.env = policy.env;
  for (uint32_t i = 0; i < policy.mounts.size(); ++i) {
    if (IsDisk(policy.mounts[i])) guest.disks.push_back(i);
  }
  return guest;
}

std::string PackGuestPlan(const GuestPlan& plan) {
  const std::string packed = Pack(plan);
  return std::string(kHeading).append(AsBytes(Sha256({packed}))) + packed;
}

llvm::Expected<GuestPlan> UnpackGuestPlan(std::string_view bytes) {
  if (!bytes.starts_with(kHeading))
    return MakeError("the plan was not compiled by Cordon " CORDON_VERSION "; compile it again");
  bytes.remove_prefix(kHeading.size());
  const std::string_view packed = bytes.substr(std::min(bytes.size(), sizeof(Digest)));
  GuestPlan plan;
  if (!bytes.starts_with(AsBytes(Sha256({packed}))) || !Unpack(packed, plan))
    return MakeError("the plan is damaged");
  return plan;
}

std::string Cpio(std::span<const CpioFile> files) {
  std::string archive;
  for (const CpioFile& file : files)
    AppendEntry(archive, file.name, kRegularFile | file.mode, file.bytes);
  AppendEntry(archive, "TRAILER!!!", 0, "");
  return archive;
}

}  // namespace cordon
