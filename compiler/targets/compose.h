// The container of the `docker` target, and the Compose file that describes it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "compiler/targets/container.h"

namespace cordon {

struct EngineContainer {
  std::string image;  // If empty, it comes from CORDON_IMAGE.
  View view;
  std::vector<ContainerMount> mounts;  // The content of a kFile is in files/INDEX.
  bool low_ports = false;
};

// "TARGET:OPTIONS"
std::string TmpfsArgument(const ContainerMount& mount);

// The proxy variables that the policy does not name. Docker's client would fill them from its own
// configuration, passwords included.
std::vector<std::string> UnwantedProxies(const View& view);

// The limits, under the names that the engines use.
std::vector<std::pair<std::string, uint64_t>> Ulimits(const Limits& limits);

// One service, named after the policy. If the policy has a rule that only the target's script can
// enforce, Compose refuses the file, naming that rule, until CORDON_ACCEPT_MISSING is set.
std::string ComposeFile(const Emission& out, const EngineContainer& container);

}  // namespace cordon
