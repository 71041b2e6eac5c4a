// `cordon run -- true` at level microvm, beside a bare boot: the same VMM, command line, kernel and
// modules, with an init that only loads the devices' drivers.
//   microvm_bench [TURNS]
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdio>
#include <cstdlib>

#include "compiler/targets/guest_plan.h"
#include "compiler/vm/vm_spec.h"
#include "runtime-enforcer/levels/microvm/virtual_machine.h"
#include "support/files.h"
#include "support/folders.h"
#include "tools/benchmarks/run/contest.h"

namespace cordon::bench {
namespace {

using enforcer::Accelerator;
using Words = std::vector<std::string>;

constexpr double kColdTarget = 1.3;
constexpr double kSnapshotTarget = 0.25;
constexpr size_t kMaxBytes = 1 << 30;

class Bench {
 public:
  Bench(std::string folder, int turns) : folder_(std::move(folder)), turns_(turns) {}

  llvm::Expected<bool> Run() {
    const std::unique_ptr<enforcer::Vmm> qemu = enforcer::FindQemu();
    if (!qemu) {
      std::puts("SKIPPED: qemu-system-x86_64 is not on PATH");
      return true;
    }
    CORDON_TRY(Prepare());
    const std::string no_kvm = enforcer::WhyNoKvm();
    CORDON_ASSIGN(const bool met,
                  MeasureQemu(*qemu, no_kvm.empty() ? Accelerator::kKvm : Accelerator::kEmulation));
    const std::unique_ptr<enforcer::Vmm> firecracker = enforcer::FindFirecracker();
    if (no_kvm.empty() && firecracker) {
      CORDON_TRY(MeasureFirecracker(*firecracker));
    } else {
      std::printf("SKIPPED: Firecracker's 125 ms: %s\n",
                  no_kvm.empty() ? "firecracker is not on PATH" : no_kvm.c_str());
    }
    return met;
  }

 private:
  llvm::Error Prepare() {
    ::setenv("CORDON_HOME", (folder_ + "/store").c_str(), 1);
    const std::string guests = enforcer::VmFolder(folder_ + "/store");
    if (!ToOptional(enforcer::RequirePrepared(guests)))
      CORDON_TRY(TimeCommand({CORDON_PROGRAM, "vm", "prepare", "--kernel-only"}).takeError());
    CORDON_ASSIGN(const enforcer::PreparedImage image, enforcer::RequirePrepared(guests));
    std::printf("guest kernel %s\n", image.kernel_release.c_str());
    CORDON_ASSIGN(std::string initrd, ReadFile(image.initrd.path, kMaxBytes));
    CORDON_ASSIGN(const std::string init, ReadFile(BARE_INIT, kMaxBytes));
    initrd.resize((initrd.size() + 3) / 4 * 4);
    initrd += Cpio(std::array{CpioFile{"init", 0755, init}});
    CORDON_TRY(ReplaceFile(folder_ + "/initrd", initrd, 0600));
    if (::symlink(image.kernel.path.c_str(), (folder_ + "/kernel").c_str()) != 0)
      return SysError("link", image.kernel.path);
    for (const char* const port : {"1", "2", "3"}) {
      sockaddr_un address{AF_UNIX};
      (folder_ + "/channel_" + port).copy(address.sun_path, sizeof address.sun_path - 1);
      const int fd =
          listeners_.emplace_back(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
      if (::bind(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
          ::listen(fd, SOMAXCONN) != 0) {
        return SysError("listen at", address.sun_path);
      }
    }
    return ReplaceFile(folder_ + "/p.cordon", "policy p extends std.base { }\n", 0600);
  }

  // Replaces the VMM's folder in `text` with the benchmark's.
  std::string Moved(std::string text) const {
    const std::string from = std::string(enforcer::kVmFolder) + "/";
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += folder_.size())
      text.replace(at, from.size() - 1, folder_);
    return text;
  }

  // The kernel passes its init each word that it does not know, unless that has a dot. So the
  // modules come after `--`, which must end the line.
  llvm::Expected<Contestant> BareBoot(const enforcer::Vmm& vmm, Accelerator accelerator,
                                      const Words& modules) const {
    const VmSpec spec = DescribeVm({}, {});
    const enforcer::VmmCommand command = vmm.Command({.accelerator = accelerator,
                                                      .cpus = spec.cpus,
                                                      .memory_mib = spec.memory_mib,
                                                      .boot_line = spec.boot_line});
    const auto adapt = [&](std::string text) {
      if (const size_t line = text.find(spec.boot_line); line != std::string::npos) {
        std::string arguments = " --";
        for (const std::string& name : modules) arguments += " /modules/" + name + ".ko";
        text.insert(std::min(text.find('"', line), text.size()), arguments);
      }
      return Moved(std::move(text));
    };
    Contestant bare{"bare boot", {command.argv.front()}, [channel = Moved(enforcer::kVmChannel)] {
                      ::unlink(channel.c_str());
                    }};
    for (const std::string& word : std::span(command.argv).subspan(1))
      bare.command.push_back(adapt(word));
    for (const auto& [path, content] : command.files)
      CORDON_TRY(ReplaceFile(Moved(path), adapt(content), 0600));
    // A kernel that panics stops the machine too.
    CORDON_TRY(TimeCommand(bare.command, folder_ + "/console").takeError());
    CORDON_ASSIGN(const std::string console, ReadFile(folder_ + "/console", kMaxBytes));
    if (console.find("bare boot done") == std::string::npos)
      return MakeError("the bare guest did not reach its init:\n" + console);
    return bare;
  }

  Words RunLine(const std::string& vmm, const std::string& snapshots) const {
    return {"env",
            "CORDON_VMM=" + vmm,
            "CORDON_VM_SNAPSHOTS=" + snapshots,
            CORDON_PROGRAM,
            "run",
            "-p",
            folder_ + "/p.cordon",
            "--accept-missing",
            "kvm",
            "--",
            "true"};
  }

  llvm::Expected<bool> MeasureQemu(const enforcer::Vmm& qemu, Accelerator accelerator) const {
    CORDON_ASSIGN(
        const Contestant bare,
        BareBoot(qemu, accelerator, {"virtio", "virtio_ring", "virtio_mmio", "virtio_console"}));
    const auto forget = [this] {
      llvm::consumeError(RemoveTree(folder_ + "/store/boot/snapshots"));
    };
    CORDON_ASSIGN(const std::vector<double> times,
                  Compete({bare,
                           {"cold", RunLine("qemu", "off")},
                           {"cold, saving a snapshot", RunLine("qemu", "on"), forget},
                           {"from the snapshot", RunLine("qemu", "on")}},
                          turns_));
    const double cold = times[1] / times[0];
    const double warm = times[3] / times[1];
    std::printf("QEMU, %s: median of %d\n", accelerator == Accelerator::kKvm ? "KVM" : "emulated",
                turns_);
    std::printf("  bare boot                %7.0f ms\n", times[0]);
    std::printf("  cold run                 %7.0f ms  %.2f of a bare boot (target %.2f)%s\n",
                times[1], cold, kColdTarget, cold <= kColdTarget ? "" : "  MISSED");
    std::printf("  cold, saving a snapshot  %7.0f ms  %.2f of a bare boot\n", times[2],
                times[2] / times[0]);
    std::printf("  from the snapshot        %7.0f ms  %.2f of a cold run (target %.2f)%s\n",
                times[3], warm, kSnapshotTarget, warm <= kSnapshotTarget ? "" : "  MISSED");
    return cold <= kColdTarget && warm <= kSnapshotTarget;
  }

  // The published figure is for a minimal kernel without a console, so it is no target here.
  llvm::Error MeasureFirecracker(const enforcer::Vmm& firecracker) const {
    CORDON_ASSIGN(const Contestant bare,
                  BareBoot(firecracker, Accelerator::kKvm,
                           {"virtio", "virtio_ring", "virtio_mmio", "vsock",
                            "vmw_vsock_virtio_transport_common", "vmw_vsock_virtio_transport"}));
    CORDON_ASSIGN(const std::vector<double> times,
                  Compete({bare,
                           {"cold", RunLine("firecracker", "off")},
                           {"from the snapshot", RunLine("firecracker", "on")}},
                          turns_));
    std::printf("Firecracker, KVM: median of %d\n", turns_);
    std::printf("  bare boot                %7.0f ms  (published: 125 ms)\n", times[0]);
    std::printf("  cold run                 %7.0f ms  %.2f of a bare boot\n", times[1],
                times[1] / times[0]);
    std::printf("  from the snapshot        %7.0f ms  %.2f of a cold run\n", times[2],
                times[2] / times[1]);
    return llvm::Error::success();
  }

  std::string folder_;
  int turns_;
  std::vector<UniqueFd> listeners_;
};

}  // namespace
}  // namespace cordon::bench

int main(int argc, char** argv) {
  int turns = 9;
  if (argc > 2 || (argc == 2 && (llvm::StringRef(argv[1]).getAsInteger(10, turns) || turns < 1))) {
    std::fputs("usage: microvm_bench [TURNS]\n", stderr);
    return 2;
  }
  return cordon::bench::RunBenchmark([&](const std::string& folder) -> llvm::Expected<bool> {
    return cordon::bench::Bench(folder, turns).Run();
  });
}
