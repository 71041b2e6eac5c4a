// Firecracker. The level confines it as its jailer would, and needs no root for that. Only
// snapshots need its API.
#include "compiler/vm/vm_spec.h"
#include "runtime-enforcer/admission/program_version.h"
#include "runtime-enforcer/levels/microvm/firecracker_control.h"
#include "support/files.h"
#include "support/search_path.h"

namespace cordon::enforcer {
namespace {

class Firecracker final : public Vmm {
 public:
  explicit Firecracker(std::string program) : program_(std::move(program)) {}

  std::string Name() const override { return "firecracker"; }
  llvm::Expected<std::string> Version() const override { return ProgramVersion(program_); }
  bool LimitsBandwidth() const override { return true; }
  bool MapsSnapshots() const override { return true; }

  VmmCommand Command(const Machine& machine) const override {
    VmSpec spec{.cpus = machine.cpus,
                .memory_mib = machine.memory_mib,
                .boot_line = machine.boot_line + " cordon.channel=vsock",
                .kernel = kVmKernel,
                .initrd = kVmInitrd,
                .channel = kVmChannel,
                .tap = machine.tap,
                .mac = machine.mac,
                .bandwidth = machine.bandwidth};
    if (machine.has_image) spec.disks.push_back({"image", kVmImage});
    if (machine.only_saves) spec.boot_line += " cordon.snapshot";
    spec.tracks_writes = machine.only_saves;
    const std::string config = std::string(kVmFolder) + "/vm.json";
    VmmCommand command{.argv = {program_, "--level", "error"},
                       .files = {{config, FirecrackerConfig(spec)}}};
    std::vector<std::string>& argv = command.argv;
    if (!machine.restore) argv.insert(argv.end(), {"--config-file", config});
    if (machine.restore || machine.only_saves) {
      argv.insert(argv.end(), {"--api-sock", kFirecrackerApi});
    } else {
      argv.emplace_back("--no-api");
    }
    return command;
  }

  llvm::Error Save(VmmProcess& process, SnapshotSink sink) const override {
    return SaveFirecracker(process, sink);
  }
  llvm::Error Restore(VmmProcess& process, std::string_view snapshot) const override {
    return RestoreFirecracker(process, snapshot);
  }

 private:
  std::string program_;
};

}  // namespace

std::unique_ptr<Vmm> FindFirecracker() {
  const std::optional<std::string> program =
      ToOptional(RealPath(FindOnPath("firecracker").value_or("")));
  return program ? std::make_unique<Firecracker>(*program) : nullptr;
}

}  // namespace cordon::enforcer
