#include "compiler/vm/vm_spec.h"

#include <algorithm>

#include <llvm/Support/MathExtras.h>
#include <nlohmann/json.hpp>

namespace cordon {
namespace {

using Json = nlohmann::ordered_json;

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kDefaultMemoryMib = 1024;
constexpr uint64_t kGuestKernelMib = 128;
constexpr uint64_t kPageTableShare = 32;  // A kernel spends about this fraction on bookkeeping.
constexpr uint64_t kMonitorMib = 128;
constexpr uint64_t kMonitorThreads = 128;  // QEMU alone may have 64 threads that wait for disks.
constexpr uint64_t kLargestFrameBytes = 65562;  // For Firecracker's network card.
constexpr int kGuestAddress = 3;                // The lowest that vsock leaves to guests.

uint64_t InMib(uint64_t bytes) { return bytes / kMiB + (bytes % kMiB != 0 ? 1 : 0); }

uint64_t MemoryMib(const VmSettings& vm, const Limits& limits) {
  // To QEMU, 0 means its own default.
  if (vm.memory) return std::max<uint64_t>(vm.memory->value / kMiB, 1);
  if (!limits.memory) return kDefaultMemoryMib;
  const uint64_t workload = InMib(limits.memory->value);
  return workload + workload / kPageTableShare + kGuestKernelMib;
}

// Firecracker refills a bucket only once it runs dry, and then for all the time since the last
// refill. So after a pause it lets two buckets pass at once, and each holds half a second's worth.
// Requests that are larger than the bucket would pass at up to twice the rate.
Json RateLimiter(uint64_t bytes_a_second) {
  static_assert(kLargestFrameBytes >= kLimitedDiskRequestKib << 10);
  const uint64_t size = std::max(bytes_a_second / 2, kLargestFrameBytes);
  const uint64_t milliseconds =
      size > kLargestFrameBytes ? 500 : llvm::divideCeil(size * 1000, bytes_a_second);
  return {{"bandwidth", {{"size", size}, {"refill_time", milliseconds}}}};
}

Json FirecrackerDrive(const VmDisk& disk, uint64_t rate) {
  // The initrd mounts the disks, so none is the kernel's root.
  Json drive = {{"drive_id", disk.id},
                {"path_on_host", disk.path},
                {"is_root_device", false},
                {"is_read_only", disk.read_only}};
  if (!disk.read_only) drive["cache_type"] = "Writeback";  // The default ignores fsync.
  if (rate != 0) drive["rate_limiter"] = RateLimiter(rate);
  return drive;
}

Json FirecrackerCard(const VmSpec& spec) {
  Json card = {{"iface_id", "eth0"}, {"host_dev_name", spec.tap}};
  if (!spec.mac.empty()) card["guest_mac"] = spec.mac;
  if (spec.bandwidth != 0) {
    card["rx_rate_limiter"] = RateLimiter(spec.bandwidth);
    card["tx_rate_limiter"] = RateLimiter(spec.bandwidth);
  }
  return card;
}

// In a list of QEMU's options, a comma is written twice.
std::string QemuValue(const std::string& text) {
  std::string value;
  for (const char letter : text) value.append(letter == ',' ? 2 : 1, letter);
  return value;
}

std::string QemuDrive(const VmDisk& disk, uint64_t rate) {
  std::string drive = "id=" + disk.id +
                      ",if=none,format=raw,file.driver=file,file.filename=" + QemuValue(disk.path);
  if (disk.read_only) drive += ",readonly=on";
  if (rate != 0) {
    for (const char* const direction : {"read", "write"})
      drive += std::string(",throttling.bps-") + direction + "=" + std::to_string(rate);
  }
  return drive;
}

}  // namespace

VmSpec DescribeVm(const VmSettings& vm, const Limits& limits) {
  VmSpec spec;
  if (vm.cpus) {
    spec.cpus = vm.cpus->value;
  } else if (limits.cpu) {
    spec.cpus =
        std::clamp<uint64_t>(llvm::divideCeil(limits.cpu->value, 1000), 1, kMaxFirecrackerCpus);
  }
  spec.memory_mib = MemoryMib(vm, limits);
  spec.boot_line = "console=ttyS0 quiet panic=-1";
  if (limits.io) spec.disk_rate = limits.io->value;
  if (vm.bandwidth) spec.bandwidth = vm.bandwidth->value;
  return spec;
}

Limits MonitorLimits(const VmSpec& spec, const Limits& limits) {
  Limits monitor;
  monitor.memory = {llvm::SaturatingMultiply(spec.memory_mib + kMonitorMib, kMiB), {}};
  monitor.cpu = limits.cpu;
  monitor.pids = {spec.cpus + kMonitorThreads, {}};
  return monitor;
}

std::string FirecrackerConfig(const VmSpec& spec) {
  // QEMU has no keyboard for the guest to wait for, but it exits when the keyboard controller is
  // reset.
  const std::string boot_line = spec.boot_line +
                                " reboot=k pci=off i8042.noaux i8042.nomux i8042.nopnp "
                                "i8042.dumbkbd i8042.nokbd";
  Json config = {{"boot-source",
                  {{"kernel_image_path", spec.kernel},
                   {"initrd_path", spec.initrd},
                   {"boot_args", boot_line}}},
                 {"machine-config",
                  {{"vcpu_count", spec.cpus}, {"mem_size_mib", spec.memory_mib}, {"smt", false}}},
                 {"drives", Json::array()}};
  if (spec.tracks_writes) config["machine-config"]["track_dirty_pages"] = true;
  for (const VmDisk& disk : spec.disks)
    config["drives"].push_back(FirecrackerDrive(disk, spec.disk_rate));
  if (!spec.tap.empty()) config["network-interfaces"].push_back(FirecrackerCard(spec));
  if (!spec.channel.empty())
    config["vsock"] = {{"guest_cid", kGuestAddress}, {"uds_path", spec.channel}};
  return config.dump(2) + "\n";
}

std::vector<std::string> QemuArguments(const VmSpec& spec) {
  std::vector<std::string> words = {"-nodefaults", "-no-user-config", "-no-reboot"};
  const auto add = [&](const char* option, std::string value) {
    words.insert(words.end(), {option, std::move(value)});
  };
  add("-machine", "microvm,rtc=on");
  // The default, SeaBIOS, keeps its ACPI tables where QEMU then puts the end of the initrd.
  add("-bios", "qboot.rom");
  add("-smp", std::to_string(spec.cpus));
  add("-m", std::to_string(spec.memory_mib) + "M");
  add("-display", "none");
  add("-serial", "stdio");
  add("-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
  add("-global", "virtio-mmio.force-legacy=false");
  add("-kernel", spec.kernel);
  add("-initrd", spec.initrd);
  add("-append", spec.boot_line + " reboot=t");
  for (const VmDisk& disk : spec.disks) {
    add("-drive", QemuDrive(disk, spec.disk_rate));
    add("-device", "virtio-blk-device,drive=" + disk.id);
  }
  return words;
}

}  // namespace cordon
