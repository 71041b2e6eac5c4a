// Makes the workload trust the host's certificate authorities, and the run's own.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/services/egress/java_key_store.h"

namespace cordon::enforcer {

// Mounts `authorities`, which are in PEM, and points kTrustVariables at them, unless the policy
// sets them.
// The host's part is prepared first, while the gateway is still making the run's authority.
class SandboxTrust {
 public:
  SandboxTrust(std::string authorities, const Setup& setup);
  void AddTo(Setup& setup, std::string_view run_authority) &&;

 private:
  std::string bundle_;
  std::optional<JavaKeyStore> key_store_;
};

}  // namespace cordon::enforcer
