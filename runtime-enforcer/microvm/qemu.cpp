// QEMU's `microvm` machine. The guest's ports are virtio-serial ones, which need no vhost module on
// the host and, unlike vsock, stay open across a snapshot.
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#ifdef __x86_64__
#include <x86intrin.h>
#endif

#include "compiler/vm/vm_spec.h"
#include "runtime-enforcer/control/wire.h"
#include "runtime-enforcer/launch/host_tree.h"
#include "runtime-enforcer/microvm/program_version.h"
#include "runtime-enforcer/microvm/protocol.h"
#include "runtime-enforcer/microvm/vmm.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::enforcer {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kLongestSave{60};
// x86-64-v2, which some distributions need. Emulated AVX would only slow the C library down.
constexpr const char* kEmulatedProcessor = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand";

// An emulated guest reads the host's counter, and most boots hang while they measure its rate.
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

// QEMU's control protocol, in which each reply is a line of JSON. Only their openings matter here.
class Qmp {
 public:
  explicit Qmp(int socket) : socket_(socket) {}

  llvm::Expected<std::string> Call(std::string_view command, std::span<const int> files = {}) {
    if (SendWithDescriptors(socket_, command, files) != std::ssize(command))
      return SysError("write", "QEMU's control socket");
    while (true) {
      CORDON_ASSIGN(std::string line, Line());
      if (line.starts_with(R"({"return")")) return line;
      if (line.starts_with(R"({"error")")) return MakeError("QEMU answered " + Printable(line));
    }
  }

 private:
  llvm::Expected<std::string> Line() {
    std::array<char, 4096> buffer;
    while (held_.find('\n') == std::string::npos) {
      pollfd wait{socket_, POLLIN};
      if (Clock::now() > deadline_ || held_.size() > 16 * buffer.size())
        return MakeError("QEMU did not save the guest in time");
      if (::poll(&wait, 1, 1000) <= 0) continue;
      const ssize_t count = ::read(socket_, buffer.data(), buffer.size());
      if (count <= 0) return MakeError("QEMU ended while it saved the guest");
      held_.append(buffer.data(), count);
    }
    std::string line = held_.substr(0, held_.find('\n'));
    held_.erase(0, line.size() + 1);
    return line;
  }

  int socket_;
  std::string held_;
  Clock::time_point deadline_ = Clock::now() + kLongestSave;
};

class Qemu final : public Vmm {
 public:
  explicit Qemu(std::string program) : program_(std::move(program)) {}

  std::string Name() const override { return "qemu"; }
  llvm::Expected<std::string> Version() const override { return ProgramVersion(program_); }
  bool Emulates() const override { return true; }
  bool TakesSnapshots() const override { return true; }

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
    if (machine.restore) {
      add("-incoming", "fd:0");
    } else {
      add("-mon", "mode=control,chardev=" + connect(vm::kOrderPort));
    }
    const std::string prefix = ParentOf(ParentOf(program_));
    command.readable = {ChildOf(prefix, "share/qemu"), ChildOf(prefix, "lib")};
    return command;
  }

  llvm::Error Save(int orders, int file) const override {
    Qmp qmp(orders);
    CORDON_TRY(qmp.Call(R"({"execute":"qmp_capabilities"})").takeError());
    CORDON_TRY(qmp.Call(R"({"execute":"migrate-set-parameters",)"
                        R"("arguments":{"max-bandwidth":100000000000}})")
                   .takeError());
    CORDON_TRY(qmp.Call(R"({"execute":"getfd","arguments":{"fdname":"file"}})", std::array{file})
                   .takeError());
    CORDON_TRY(qmp.Call(R"({"execute":"migrate","arguments":{"uri":"fd:file"}})").takeError());
    while (true) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      CORDON_ASSIGN(const std::string state, qmp.Call(R"({"execute":"query-migrate"})"));
      if (state.find(R"("status": "failed")") != std::string::npos)
        return MakeError("QEMU could not save the guest: " + Printable(state));
      if (state.find(R"("status": "completed")") != std::string::npos) break;
    }
    // It may refuse for a moment, while it finishes.
    for (int round = 0;; ++round) {
      llvm::Error error = qmp.Call(R"({"execute":"cont"})").takeError();
      if (!error || round == 1000) return error;
      llvm::consumeError(std::move(error));
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

 private:
  std::string program_;
};

}  // namespace

std::unique_ptr<Vmm> FindQemu() {
  const std::optional<std::string> program = FindProgram("qemu-system-x86_64");
  return program ? std::make_unique<Qemu>(*program) : nullptr;
}

}  // namespace cordon::enforcer
