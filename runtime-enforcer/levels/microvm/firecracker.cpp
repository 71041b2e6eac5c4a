// Firecracker, started from a file and without its API. The level confines it as its jailer would,
// and needs no root for that. The guest's ports are vsock ones, which a snapshot would close, so
// each run boots.
#include "compiler/vm/vm_spec.h"
#include "runtime-enforcer/admission/program_version.h"
#include "runtime-enforcer/levels/microvm/vmm.h"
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
    const std::string config = std::string(kVmFolder) + "/vm.json";
    return {.argv = {program_, "--no-api", "--config-file", config, "--level", "error"},
            .files = {{config, FirecrackerConfig(spec)}}};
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
