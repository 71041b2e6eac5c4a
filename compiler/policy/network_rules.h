// The `network` section.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/policy/origin.h"
#include "compiler/policy/syscall_rules.h"

namespace cordon {

struct HostRule {
  Action action = Action::kAllow;  // kAllow, kAsk or kDeny.
  Origin origin;
};

struct SecretRule {
  std::string name;
  Origin origin;
};

struct NetworkRules {
  std::vector<HostRule> hosts;
  std::vector<SecretRule> secrets;
  std::vector<Setting<uint16_t>> published;
};

}  // namespace cordon
