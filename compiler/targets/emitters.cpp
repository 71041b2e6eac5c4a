#include "compiler/targets/emitters.h"

#include <array>

namespace cordon {

std::span<const Emitter> Emitters() {
  static constexpr auto kEmitters = std::to_array<Emitter>({
      // Virtual machines.
      {"firecracker", EmitFirecracker},
      {"qemu", EmitQemu},
      // Containers.
      {"gvisor", EmitGvisor},
      {"oci", EmitOci},
      {"docker", EmitDocker},
      {"kubernetes", EmitKubernetes},
      // Jails.
      {"nsjail", EmitNsjail},
      {"systemd", EmitSystemd},
      {"restricted-python", EmitRestrictedPython},
  });
  return kEmitters;
}

}  // namespace cordon
