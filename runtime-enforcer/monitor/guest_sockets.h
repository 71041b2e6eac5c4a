// Lets the gateway's service ask a guest which of its processes holds a socket. The service that
// talks to the guest takes part by also deriving from this class.
#pragma once

#include <functional>

#include "runtime-enforcer/os/socket_holder.h"
#include "support/error.h"

namespace cordon::enforcer {

class GuestSockets {
 public:
  // The guest may answer late, wrongly or never.
  virtual llvm::Error AskHolder(const SocketQuestion& question) = 0;

  std::function<llvm::Error(const SocketAnswer&)> on_holder = [](const SocketAnswer& /*answer*/) {
    return llvm::Error::success();
  };

 protected:
  ~GuestSockets() = default;
};

}  // namespace cordon::enforcer
