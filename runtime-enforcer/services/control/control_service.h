// The monitor's side of `cordon approve`, `stop`, `reload` and `snapshot`.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/protocols/control_protocol.h"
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

// A component that can save the sandbox's files.
class Savable {
 public:
  struct SaveOrder {
    std::string name;
    std::string user;
    int caller = -1;  // The client's socket, which lasts as long as `reply`.
    std::function<llvm::Error(const control::Reply&)> reply;
  };

  // Nothing if the sandbox is not detached. Only otherwise may Save be called.
  virtual std::optional<control::Recipe> Recall() const = 0;
  virtual llvm::Error Save(SaveOrder order) = 0;
  virtual bool is_saving() const = 0;

 protected:
  ~Savable() = default;
};

// `network` is null if the run has no gateway.
std::unique_ptr<Service> MakeControlService(std::shared_ptr<Broker> broker, Reloadable* network);

}  // namespace cordon::enforcer
