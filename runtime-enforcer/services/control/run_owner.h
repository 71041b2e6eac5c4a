// A service that stands for the program that owns a run, such as `cordon serve`. Such a program has
// many runs of one policy at once, so their published ports get free ports of the host.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "runtime-enforcer/monitor/find_service.h"

namespace cordon::enforcer {

class Broker;

class RunOwner {
 public:
  // Whether the run begins on standby. See monitor/standby.h.
  virtual bool WantsStandby() const = 0;

  virtual void OnBroker(std::shared_ptr<Broker> broker) = 0;
  // From each published port to the host's. It is called before the command starts.
  virtual void OnPorts(std::map<uint16_t, uint16_t> ports) = 0;
  // Takes what the monitor has written to standard error, which otherwise goes to the next caller.
  virtual llvm::Error OnNotes(const std::string& notes) = 0;

 protected:
  ~RunOwner() = default;
};

}  // namespace cordon::enforcer
