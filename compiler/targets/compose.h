// The container of the target docker, and the Compose file that describes it.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "compiler/targets/container.h"

namespace cordon {

struct EngineContainer {
  std::string image;
  View view;
  std::vector<ContainerMount> mounts;  // The content of a kFile is in files/INDEX.
  bool low_ports = false;
};

// "TARGET:OPTIONS"
std::string TmpfsArgument(const ContainerMount& mount);

// By the engines' names.
std::vector<std::pair<std::string, uint64_t>> Ulimits(const Limits& limits);

// One service, named after the policy. If the policy has a rule that only the target's script can
// hold, Compose refuses the file, naming that rule, until CORDON_ACCEPT_MISSING is set.
std::string ComposeFile(const Emission& out, const EngineContainer& container);

}  // namespace cordon
