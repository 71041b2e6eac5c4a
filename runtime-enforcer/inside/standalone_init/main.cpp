// Process 1 of a guest that the targets `firecracker` and `qemu` describe. Its disks are the root
// image, the mounts' files and the result. It runs one command, writes the result and reboots,
// which makes the VMM exit.
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

#include <cstdio>

#include "compiler/vm/vm_spec.h"
#include "runtime-enforcer/inside/microvm_init/machine.h"
#include "runtime-enforcer/inside/standalone_init/guest.h"
#include "runtime-enforcer/monitor/exit_status.h"
#include "runtime-enforcer/protocols/microvm/guest_order.h"
#include "support/files.h"
#include "support/packing.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::vm_boot {
namespace {

constexpr size_t kMaxFileBytes = 64 << 20;

llvm::Error MountAt(const std::string& target, const char* source, const char* type,
                    unsigned long flags = 0, const char* options = nullptr) {
  CORDON_TRY(MakeDirectories(target, 0755));
  if (::mount(source, target.c_str(), type, flags, options) == 0) return llvm::Error::success();
  return SysError("mount", source);
}

// Mounts the image under an overlay, which holds the mount points.
llvm::Error EnterImage() {
  CORDON_TRY(guest::MountImage());
  CORDON_TRY(guest::LoadModule("ext4"));
  CORDON_TRY(guest::LoadModule("overlay"));
  CORDON_TRY(MountAt("/layer", "tmpfs", "tmpfs"));
  CORDON_TRY(MakeDirectories("/layer/upper", 0755));
  CORDON_TRY(MakeDirectories("/layer/work", 0755));
  const std::string layers =
      std::string("upperdir=/layer/upper,workdir=/layer/work,lowerdir=") + vm::kImageFiles;
  CORDON_TRY(MountAt("/next", "overlay", "overlay", 0, layers.c_str()));
  if (::chdir("/next") != 0 || ::mount(".", "/", nullptr, MS_MOVE, nullptr) != 0 ||
      ::chroot(".") != 0 || ::chdir("/") != 0) {
    return SysError("enter", "the root image");
  }
  CORDON_TRY(MountAt("/dev", "devtmpfs", "devtmpfs"));
  CORDON_TRY(MountAt("/proc", "proc", "proc"));
  CORDON_TRY(MountAt("/sys", "sysfs", "sysfs"));
  CORDON_TRY(MountAt("/sys/fs/cgroup", "cgroup2", "cgroup2"));
  return MountAt(kFilesDisk, "/dev/vdb", "ext4", MS_NODEV | MS_NOSUID, "noinit_itable");
}

llvm::Error LimitDiskRequests() {
  for (const std::string disk : {"vda", "vdb", "vdc"}) {
    const std::string path = "/sys/block/" + disk + "/queue/max_sectors_kb";
    const UniqueFd setting(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!setting) return SysError("open", path);
    CORDON_TRY(WriteAll(setting.get(), std::to_string(kLimitedDiskRequestKib), path));
  }
  return llvm::Error::success();
}

llvm::Expected<int> Run(UniqueFd& result) {
  CORDON_TRY(MountAt("/dev", "devtmpfs", "devtmpfs"));
  CORDON_TRY(guest::LoadModule("virtio_mmio"));
  CORDON_TRY(guest::LoadModule("virtio_blk"));
  result.Reset(::open("/dev/vdc", O_WRONLY | O_CLOEXEC));
  if (!result)
    return MakeError("the guest's kernel finds no disks; it needs virtio_mmio and virtio_blk");
  CORDON_ASSIGN(const std::string packed_plan, ReadFile("/plan", kMaxFileBytes));
  CORDON_ASSIGN(const GuestPlan plan, UnpackGuestPlan(packed_plan));
  CORDON_ASSIGN(const std::string packed_job, ReadFile("/job", kMaxFileBytes));
  GuestJob job;
  if (!Unpack(packed_job, job)) return MakeError("the job is damaged");

  CORDON_TRY(EnterImage());
  if (plan.policy.limits.io) CORDON_TRY(LimitDiskRequests());
  const UniqueFd nothing(::open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (::dup2(nothing.get(), STDIN_FILENO) < 0) return SysError("open", "/dev/null");
  CORDON_TRY(MountTrees(job));
  CORDON_ASSIGN(const Listing before, ListWritable(plan, job));
  CORDON_ASSIGN(const int status, RunWorkload(plan, job));
  CORDON_ASSIGN(const Listing after, ListWritable(plan, job));
  CORDON_TRY(SendChanges(before, after, result.get()));
  return status;
}

void Main() {
  if (termios settings; ::tcgetattr(STDOUT_FILENO, &settings) == 0) {
    ::cfmakeraw(&settings);
    ::tcsetattr(STDOUT_FILENO, TCSANOW, &settings);
  }
  UniqueFd result;
  if (llvm::Expected<int> status = Run(result)) {
    const ResultHeader header{.status = *status};
    if (::fsync(result.get()) == 0 && ::pwrite(result.get(), &header, sizeof header, 0) > 0)
      ::fsync(result.get());
  } else {
    std::fprintf(stderr, "cordon: error: %s\n", llvm::toString(status.takeError()).c_str());
  }
  ::tcdrain(STDOUT_FILENO);
  // The kernel would announce the reboot among the workload's output.
  const UniqueFd log_level(::open("/proc/sys/kernel/printk", O_WRONLY | O_CLOEXEC));
  llvm::consumeError(WriteAll(log_level.get(), "0", "printk"));
  ::reboot(RB_AUTOBOOT);
}

}  // namespace
}  // namespace cordon::enforcer::vm_boot

int main() {
  if (::getpid() == 1) {
    cordon::enforcer::vm_boot::Main();
  } else {
    std::fputs("This is the init of a guest; `cordon vm boot` starts one.\n", stderr);
  }
  return cordon::enforcer::kExitCannotGoOn;
}
