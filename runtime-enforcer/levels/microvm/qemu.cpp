// QEMU's `microvm` machine. The guest's ports are virtio-serial ones, which need no vhost module on
// the host and, unlike vsock, stay open across a snapshot.
#include <algorithm>
#include <chrono>
#include <thread>

#ifdef __x86_64__
#include <x86intrin.h>
#endif

#include "compiler/vm/vm_spec.h"
#include "runtime-enforcer/admission/program_version.h"
#include "runtime-enforcer/levels/microvm/qemu_control.h"
#include "runtime-enforcer/levels/microvm/vmm_process.h"
#include "runtime-enforcer/protocols/microvm/protocol.h"
#include "support/files.h"
#include "support/folders.h"
#include "support/search_path.h"

namespace cordon::enforcer {
namespace {

using Clock = std::chrono::steady_clock;

// x86-64-v2, which some distributions need. Emulated AVX would only slow the C library down.
constexpr const char* kEmulatedProcessor = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand";

// An emulated guest reads the host's time stamp counter, and most boots hang while they measure its
// rate.
uint64_t CounterKhz() {
#ifdef __x86_64__
  const auto sample = [] {
    std::pair<Clock::time_point, uint64_t> best;
    auto tightest = Clock::duration::max();
    for (int round = 0; round < 8; ++round) {
      const Clock::time_point before = Clock::now();
      const uint64_t ticks = __rdtsc();
      if (const Clock::duration took = Clock::now() - before; took < tightest) {
        tightest = took;
        best = {before, ticks};
      }
    }
    return best;
  };
  const auto [start, first] = sample();
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  const auto [end, last] = sample();
  return (last - first) * 1000 / std::chrono::duration<double, std::micro>(end - start).count();
#else
  return 0;
#endif
}

class Qemu final : public Vmm {
 public:
  explicit Qemu(std::string program) : program_(std::move(program)) {}

  std::string Name() const override { return "qemu"; }
  llvm::Expected<std::string> Version() const override { return ProgramVersion(program_); }
  bool Emulates() const override { return true; }

  VmmCommand Command(const Machine& machine) const override {
    const bool emulated = machine.accelerator == Accelerator::kEmulation;
    VmSpec spec{
        .cpus = machine.cpus,
        .memory_mib = machine.memory_mib,
        .boot_line = machine.boot_line + " pci=off rcupdate.rcu_expedited=1 cordon.channel=serial",
        .kernel = kVmKernel,
        .initrd = kVmInitrd};
    if (machine.has_image) spec.disks.push_back({"image", kVmImage});
    if (emulated) {
      // Emulated code is translated anew for each address at which it is loaded, and each switch of
      // page tables empties the emulator's caches.
      spec.boot_line += " tsc=reliable no_timer_check cryptomgr.notests norandmaps mitigations=off";
      if (!machine.restore) spec.boot_line += " tsc_early_khz=" + std::to_string(CounterKhz());
    }
    VmmCommand command{.argv = {program_}};
    std::vector<std::string>& argv = command.argv;
    std::ranges::move(QemuArguments(spec), std::back_inserter(argv));
    std::ranges::replace(argv, std::string("stdio"), std::string("chardev:console"));
    const auto add = [&](const char* option, std::string value) {
      argv.insert(argv.end(), {option, std::move(value)});
    };
    const auto connect = [&](int port) {
      const std::string number = std::to_string(port);
      add("-chardev", "socket,id=port" + number + ",path=" + kVmChannel + "_" + number);
      return "port" + number;
    };
    add("-chardev", "file,id=console,path=/dev/stdout,append=on");
    add("-accel", emulated ? "tcg,tb-size=" + std::to_string(kEmulatorMib) : "kvm");
    add("-cpu", emulated ? kEmulatedProcessor : "host");
    add("-device", "virtio-serial-device,max_ports=3");
    for (const int port : {vm::kMessagePort, vm::kFilePort})
      add("-device", "virtserialport,chardev=" + connect(port) + ",nr=" + std::to_string(port));
    if (!machine.tap.empty()) {
      add("-netdev", "tap,id=link,script=no,downscript=no,ifname=" + machine.tap);
      add("-device", "virtio-net-device,netdev=link,mac=" + machine.mac);
    }
    add("-qmp", "chardev:" + connect(vm::kOrderPort));
    if (machine.restore) add("-incoming", "defer");
    const std::string prefix = ParentOf(ParentOf(program_));
    command.readable = {ChildOf(prefix, "share/qemu"), ChildOf(prefix, "lib")};
    return command;
  }

  llvm::Error Save(VmmProcess& process, SnapshotSink sink) const override {
    CORDON_ASSIGN(const UniqueFd orders, process.AcceptOrders());
    return SaveQemu(orders.get(), sink);
  }
  llvm::Error Restore(VmmProcess& process, std::string_view snapshot) const override {
    CORDON_ASSIGN(const UniqueFd orders, process.AcceptOrders());
    return RestoreQemu(orders.get(), snapshot);
  }

 private:
  std::string program_;
};

}  // namespace

std::unique_ptr<Vmm> FindQemu() {
  const std::optional<std::string> program =
      ToOptional(RealPath(FindOnPath("qemu-system-x86_64").value_or("")));
  return program ? std::make_unique<Qemu>(*program) : nullptr;
}

}  // namespace cordon::enforcer
