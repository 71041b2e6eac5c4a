#pragma once

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// The first service that is also a `Role`, or null.
template <typename Role>
Role* Among(const Services& services) {
  for (const std::unique_ptr<Service>& service : services) {
    if (auto* const role = dynamic_cast<Role*>(service.get())) return role;
  }
  return nullptr;
}

}  // namespace cordon::enforcer
