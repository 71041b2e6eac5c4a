#include "compiler/targets/emitters.h"

#include <array>

namespace cordon {

std::span<const Emitter> Emitters() {
  static constexpr auto kEmitters = std::to_array<Emitter>({
      // Virtual machines.
      {"firecracker", nullptr},
      {"qemu", nullptr},
      // Containers.
      {"gvisor", nullptr},
      {"oci", nullptr},
      {"docker", nullptr},
      {"kubernetes", nullptr},
      // Jails.
      {"nsjail", nullptr},
      {"systemd", nullptr},
      {"restricted-python", EmitRestrictedPython},
  });
  return kEmitters;
}

}  // namespace cordon
