#include "runtime-enforcer/levels/microvm/virtual_machine.h"

#include <fcntl.h>

#include <cstdlib>
#include <cstring>

#include <llvm/ADT/StringExtras.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "compiler/vm/vm_spec.h"
#include "runtime-enforcer/levels/microvm/vm_image/prepared.h"
#include "runtime-enforcer/monitor/minimum.h"
#include "runtime-enforcer/monitor/refusals.h"
#include "runtime-enforcer/protocols/microvm/protocol.h"
#include "runtime-enforcer/sandbox/network/routed.h"
#include "runtime-enforcer/services/control/writable_trees.h"
#include "runtime-enforcer/services/egress/egress_service.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

constexpr const char* kKvmDevice = "/dev/kvm";
constexpr const char* kTunDevice = "/dev/net/tun";
constexpr std::chrono::seconds kLongestWake{10};
constexpr uint64_t kLeastUsualMib = 128;  // With too little memory, a kernel stops with no message.

std::string Variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool HasVirtualisation() {
#ifdef __x86_64__
  constexpr unsigned kVmx = 1 << 5;
  constexpr unsigned kSvm = 1 << 2;
  unsigned unused = 0;
  unsigned intel = 0;
  unsigned amd = 0;
  __get_cpuid(1, &unused, &unused, &intel, &unused);
  __get_cpuid(0x80000001, &unused, &unused, &amd, &unused);
  return (intel & kVmx) != 0 || (amd & kSvm) != 0;
#else
  return false;
#endif
}

// The settings that the guest's init applies before a snapshot is taken.
std::string InitSettings(const Policy& policy, bool has_network) {
  std::string words;
  if (has_network) words += " cordon.network";
  if (policy.vm.image) words += " cordon.image";
  if (policy.vm.image || policy.root) words += " cordon.overlay";
  return words;
}

}  // namespace

std::string WhyNoKvm() {
  // A /dev/kvm without hardware virtualisation, such as PVM's, runs only kernels that were built
  // for it.
  if (!HasVirtualisation()) return "this processor offers neither VT-x nor AMD-V";
  if (UniqueFd(::open(kKvmDevice, O_RDWR | O_CLOEXEC))) return "";
  return errno == EACCES ? "this user may not open /dev/kvm; join the group `kvm`"
                         : llvm::toString(SysError("open", kKvmDevice));
}

llvm::Error CheckTunDevice() {
  if (UniqueFd(::open(kTunDevice, O_RDWR | O_CLOEXEC))) return llvm::Error::success();
  const int error = errno;
  const char* const fix =
      error == EACCES
          ? "have root run `chmod 666 /dev/net/tun`, which is its mode on most distributions"
          : "have root run `modprobe tun`, or start the container with `--device /dev/net/tun`";
  return MakeError("a guest with network rules needs /dev/net/tun, which cannot be opened: " +
                   std::string(std::strerror(error)) + "; " + fix);
}

llvm::Error VirtualMachine::ChooseVmm(const Policy& policy, AcceptMissing& accept) {
  const std::string wanted = Variable(kVmmVariable);
  if (!wanted.empty() && wanted != "firecracker" && wanted != "qemu" && wanted != "qemu-tcg") {
    return MakeError(std::string(kVmmVariable) + " is " + Quoted(wanted) +
                     "; it may be firecracker, qemu or qemu-tcg");
  }
  const std::string no_kvm =
      wanted == "qemu-tcg" ? std::string(kVmmVariable) + " asks for emulation" : WhyNoKvm();
  if (wanted == "firecracker" && !no_kvm.empty())
    return MakeError("Firecracker needs KVM, and " + no_kvm);
  if (no_kvm.empty() && !wanted.starts_with("qemu")) vmm_ = FindFirecracker();
  if (!vmm_ && wanted != "firecracker") vmm_ = FindQemu();

  const Origin& origin = policy.isolation.origin;
  const std::string level = std::string("level microvm") +
                            (origin.file.empty() ? ", which is the default," : "") + " needs ";
  const std::string instead =
      policy.isolation.value == Isolation::kMicrovm
          ? "; if level namespace is enough for this workload, write `isolation namespace` in the "
            "policy"
          : "";
  Refusals refusals(accept);
  if (!no_kvm.empty()) {
    machine_.accelerator = Accelerator::kEmulation;
    refusals.UnlessWaived(origin,
                          level + "KVM, and " + no_kvm + instead +
                              "; emulation, which is no security boundary, can stand in for KVM",
                          Feature::kKvm);
  }
  if (!vmm_) {
    const std::string programs = wanted == "firecracker" ? "firecracker"
                                 : wanted.empty() && no_kvm.empty()
                                     ? "firecracker or qemu-system-x86_64"
                                     : "qemu-system-x86_64";
    refusals.Add(origin, level + programs + " on PATH" + (no_kvm.empty() ? instead : ""));
  } else if (policy.vm.bandwidth && NeedsGateway(policy.network) && !vmm_->LimitsBandwidth()) {
    refusals.UnlessWaived(policy.vm.bandwidth->origin,
                          "cannot enforce `bandwidth`: only Firecracker limits a network card",
                          Feature::kBandwidthLimit);
  }
  if (NeedsGateway(policy.network)) {
    if (llvm::Error error = CheckTunDevice()) refusals.Add({}, llvm::toString(std::move(error)));
  }
  return refusals.Take();
}

llvm::Expected<std::unique_ptr<VirtualMachine>> VirtualMachine::Choose(const Job& job,
                                                                       Setup& setup) {
  const Policy& policy = job.policy;
  if (llvm::Error error = CheckHostOfGuests()) {
    const char* const why = policy.isolation.origin.file.empty() ? ", which is the default" : "";
    return MakeError("cannot run at level microvm" + std::string(why) + ": " +
                     llvm::toString(std::move(error)));
  }
  std::unique_ptr<VirtualMachine> made(new VirtualMachine);
  made->store_ = job.store;
  llvm::Error no_vmm = made->ChooseVmm(policy, setup.accept);
  llvm::Expected<VmImage> image = FindVmImage(policy.vm, job.store);
  CORDON_TRY(llvm::joinErrors(std::move(no_vmm), image.takeError()));
  made->image_ = std::move(*image);
  CORDON_TRY(GuardProgram(job, made->vmm_->Command({}).argv.front()));
  CORDON_ASSIGN(made->version_, made->vmm_->Version());
  const auto component =
      made->vmm_->Name() == "qemu" ? Minimum::Component::kQemu : Minimum::Component::kFirecracker;
  CORDON_TRY(llvm::joinErrors(CheckMinimum(policy, component, made->version_, setup.accept),
                              CheckMinimum(policy, Minimum::Component::kKernel,
                                           made->image_.kernel_version, setup.accept)));

  const VmSpec spec = DescribeVm(policy.vm, policy.limits);
  const bool has_network = NeedsGateway(policy.network);
  Machine& machine = made->machine_;
  machine.cpus = spec.cpus;
  machine.memory_mib = spec.memory_mib;
  machine.has_image = !made->image_.root.path.empty();
  machine.boot_line = spec.boot_line + InitSettings(policy, has_network);
  if (has_network) {
    machine.tap = kTapName;
    machine.mac = kGuestMac;
    if (made->vmm_->LimitsBandwidth()) machine.bandwidth = spec.bandwidth;
  }
  if (policy.limits.memory || policy.limits.cpu) made->Hold(MonitorLimits(spec, policy.limits));
  return made;
}

// The guest's kernel enforces the limits, and the machine's size bounds a guest that does not. This
// cgroup is a third line of defence, so a host without cgroups is not refused.
void VirtualMachine::Hold(const Limits& limits) {
  Limits held = limits;
  if (machine_.accelerator == Accelerator::kEmulation) held.memory->value += 2 * kEmulatorMib << 20;
  llvm::Expected<std::unique_ptr<RunGroup>> group = RunGroup::Make(held);
  if (!llvm::errorToBool(group.takeError()) && !(*group)->Mechanism().empty())
    group_ = std::move(*group);
}

std::string VirtualMachine::Identity() const {
  Machine machine = machine_;
  machine.restore = true;
  auto [words, files, readable] = vmm_->Command(machine);
  for (auto& [path, content] : files) words.push_back(std::move(content));
  words.insert(words.end(), {version_, image_.kernel.digest, image_.initrd.digest,
                             image_.root.digest, initrd_.init_digest});
  return llvm::join(words, llvm::StringRef("\0", 1));
}

llvm::Error VirtualMachine::Launch(const std::vector<ChildHook>& hooks) {
  process_.reset();
  VmmLaunch launch{.command = vmm_->Command(machine_),
                   .store = store_,
                   .initrd = initrd_.path,
                   .hooks = hooks,
                   .group = group_.get()};
  CORDON_ASSIGN(launch.kernel, RealPath(image_.kernel.path));
  if (has_image()) {
    CORDON_ASSIGN(launch.image, RealPath(image_.root.path));
  }
  if (machine_.restore && vmm_->MapsSnapshots()) launch.snapshot = snapshot_->path();
  if (machine_.only_saves) launch.folder_mib += machine_.memory_mib;
  if (machine_.accelerator == Accelerator::kKvm) launch.devices.emplace_back(kKvmDevice);
  if (!machine_.tap.empty()) launch.devices.emplace_back(kTunDevice);
  CORDON_ASSIGN(process_, VmmProcess::Start(std::move(launch)));
  return llvm::Error::success();
}

void VirtualMachine::GiveUp(std::string reason) {
  snapshot_->GiveUp(reason);
  snapshot_.reset();
  snapshot_failure_ = std::move(reason);
}

bool VirtualMachine::Restore() {
  // Read it while the VMM starts.
  const std::optional<std::string_view> content = snapshot_->Content();
  if (!content) {
    snapshot_->Discard();
    snapshot_failure_ = "it was damaged";
    return false;
  }
  const bool maps = vmm_->MapsSnapshots();
  if (maps && !snapshot_->IsAt(process_->OnHost(kVmSnapshot))) {
    snapshot_.reset();
    snapshot_failure_ = "another run replaced it";
    return false;
  }
  if (llvm::Error error = vmm_->Restore(*process_, *content)) {
    GiveUp("it could not be restored: " + llvm::toString(std::move(error)) +
           process_->PostMortem());
    return false;
  }
  if (process_->AwaitGuest(vm::kMessagePort, /*wake=*/!maps, kLongestWake) !=
      VmmProcess::Answer::kSilent)
    return true;
  GiveUp("the guest that was restored from it did not answer" + process_->PostMortem());
  return false;
}

llvm::Error VirtualMachine::TryRestore(const std::vector<ChildHook>& hooks) {
  machine_.restore = snapshot_ && snapshot_->Open();
  if (!machine_.restore) return llvm::Error::success();
  CORDON_TRY(Launch(hooks));
  machine_.restore = Restore();
  return llvm::Error::success();
}

bool VirtualMachine::Save() {
  const int port = machine_.only_saves ? vm::kOrderPort : vm::kMessagePort;
  const VmmProcess::Answer answer =
      process_->AwaitGuest(port, /*wake=*/false, kLongestSnapshotWait);
  if (answer == VmmProcess::Answer::kSilent && machine_.only_saves)
    GiveUp("the guest that was to be saved did not boot" + process_->PostMortem());
  // A boot that fails is not the snapshot's fault. GuestService notices it, and explains it.
  if (answer != VmmProcess::Answer::kSpoke) return true;
  bool usable = true;
  llvm::Error error = snapshot_->Save([&](SnapshotSink sink) -> llvm::Error {
    usable = false;
    CORDON_TRY(vmm_->Save(*process_, sink));
    usable = true;
    return llvm::Error::success();
  });
  if (error) GiveUp("it could not be saved: " + llvm::toString(std::move(error)));
  return usable;
}

// All work on snapshots happens here, because only now can the VMM be started again. Later the
// monitor holds the signing key and must not fork, and the porter and the gateway hold its sockets.
llvm::Error VirtualMachine::Start(const std::vector<ChildHook>& hooks, audit::RunStart& start) {
  CORDON_ASSIGN(initrd_, MakeInitrd(store_, image_.initrd));
  const std::string snapshots = Variable(kSnapshotsVariable);
  if (!snapshots.empty() && snapshots != "on" && snapshots != "off")
    return MakeError(std::string(kSnapshotsVariable) + " may be on or off, not " +
                     Quoted(snapshots));
  if (snapshots != "off") snapshot_.emplace(store_, Identity());
  CORDON_TRY(TryRestore(hooks));
  if (const auto earlier = snapshot_ && !process_ ? snapshot_->RecentFailure() : std::nullopt) {
    snapshot_failure_ = *earlier;
    snapshot_.reset();
  }
  if (!restored() && snapshot_ && vmm_->MapsSnapshots()) {
    machine_.only_saves = true;
    CORDON_TRY(Launch(hooks));
    Save();
    machine_.only_saves = false;
    CORDON_TRY(TryRestore(hooks));
  }
  if (!restored()) {
    CORDON_TRY(Launch(hooks));
    if (snapshot_ && !vmm_->MapsSnapshots() && !Save()) CORDON_TRY(Launch(hooks));
  }

  if (!snapshot_failure_.empty()) start.mechanisms["guest_snapshot_failure"] = snapshot_failure_;
  if (has_image()) start.root_image_digest = image_.root.digest;
  const bool emulated = machine_.accelerator == Accelerator::kEmulation;
  start.mechanisms.insert({{"vmm", vmm_->Name()},
                           {"vmm_version", VersionIn(version_)},
                           {"accelerator", emulated ? "emulation" : "kvm"},
                           {"guest_kernel", image_.kernel_release},
                           {"guest_kernel_version", image_.kernel_version},
                           {"guest_kernel_sha256", image_.kernel.digest},
                           {"guest_init_sha256", initrd_.init_digest},
                           {"guest_start", restored() ? "snapshot" : "boot"},
                           {"vmm_cgroup", group_ ? group_->Mechanism() : "none"}});
  return llvm::Error::success();
}

std::string VirtualMachine::PostMortem(bool started) {
  if (!started && machine_.memory_mib < kLeastUsualMib) {
    return "; its kernel may need more than " + std::to_string(machine_.memory_mib) +
           " MiB, so raise `memory` in vm { }" + process_->PostMortem();
  }
  if (started || !restored()) return process_->PostMortem();
  snapshot_->GiveUp("a guest that was restored from it did not start");
  return "; its snapshot was discarded, so the next run boots anew" + process_->PostMortem();
}

}  // namespace cordon::enforcer
