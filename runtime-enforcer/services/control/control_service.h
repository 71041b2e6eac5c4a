// The monitor's side of `cordon approve`, `cordon stop` and `cordon reload`.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/services/control/broker.h"

namespace cordon::enforcer {

// A component that enforces host rules, and can switch to new ones.
class Reloadable {
 public:
  // A warning for the operator, or "". It changes nothing.
  virtual std::string Review(const std::vector<HostRule>& rules) const = 0;
  // Calls `done`, with any further warnings, once the rules are in force, the connections that they
  // refuse are closed, and the secrets have been read again.
  using Done = std::function<llvm::Error(const std::string& warnings)>;
  virtual llvm::Error Reload(std::vector<HostRule> rules, Done done) = 0;

 protected:
  ~Reloadable() = default;
};

// `network` is null if the run has no gateway.
std::unique_ptr<Service> MakeControlService(std::shared_ptr<Broker> broker, Reloadable* network);

}  // namespace cordon::enforcer
