// One run's virtual machine: which VMM, which kernel, and whether it boots or is restored.
#pragma once

#include <memory>
#include <optional>

#include "runtime-enforcer/levels/microvm/boot_cache.h"
#include "runtime-enforcer/levels/microvm/snapshot.h"
#include "runtime-enforcer/levels/microvm/vm_image/vm_image.h"
#include "runtime-enforcer/levels/microvm/vmm_process.h"
#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// "firecracker", "qemu", or "qemu-tcg" for emulation even where there is KVM.
inline constexpr const char* kVmmVariable = "CORDON_VMM";
// "off" neither uses nor takes a snapshot.
inline constexpr const char* kSnapshotsVariable = "CORDON_VM_SNAPSHOTS";

// Empty if guests can run on the processor itself.
std::string WhyNoKvm();
// Whether this user can open the device that a guest's network card needs. The error has the fix.
llvm::Error CheckTunDevice();

class VirtualMachine {
 public:
  // Refuses what cannot be enforced here. To be called before the monitor has children, because it
  // makes the VMM's cgroup.
  static llvm::Expected<std::unique_ptr<VirtualMachine>> Choose(const Job& job, Setup& setup);

  // `hooks` are those of the network namespace. They run again each time that a failed
  // snapshot makes the VMM start again.
  llvm::Error Start(const std::vector<ChildHook>& hooks, audit::RunStart& start);

  VmmProcess& process() { return *process_; }
  const VmImage& image() const { return image_; }
  bool has_image() const { return machine_.has_image; }
  uint64_t memory_bytes() const { return machine_.memory_mib << 20; }
  bool restored() const { return machine_.restore; }

  // How long Start waited for the guest that is now running.
  int seconds_booting() const { return process_->seconds_waited(); }
  // Same as VmmProcess::PostMortem. It also discards a snapshot whose guest started no command.
  std::string PostMortem(bool started);

 private:
  VirtualMachine() = default;
  llvm::Error ChooseVmm(const Policy& policy, AcceptMissing& accept);
  void Hold(const Limits& limits);
  std::string Identity() const;
  llvm::Error Launch(const std::vector<ChildHook>& hooks);
  // Sets `machine_.restore` if the guest is running.
  llvm::Error TryRestore(const std::vector<ChildHook>& hooks);
  // Each of these says whether the VMM is still usable.
  bool Restore();
  bool Save();
  void GiveUp(std::string reason);

  std::string store_;
  std::unique_ptr<Vmm> vmm_;
  std::string version_;
  Machine machine_;
  VmImage image_;
  BootInitrd initrd_;
  std::optional<Snapshot> snapshot_;  // None if there is no use in saving one.
  std::string snapshot_failure_;
  std::unique_ptr<RunGroup> group_;
  std::unique_ptr<VmmProcess> process_;
};

}  // namespace cordon::enforcer
