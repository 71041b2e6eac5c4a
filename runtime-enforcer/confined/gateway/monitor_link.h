// The gateway's end of its channel to the monitor.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "runtime-enforcer/confined/gateway/loop.h"
#include "runtime-enforcer/os/socket_address.h"
#include "runtime-enforcer/os/wire.h"
#include "runtime-enforcer/protocols/gateway_report.h"

namespace cordon::enforcer {

class MonitorLink {
 public:
  // A question to the monitor. Letting go of it withdraws it.
  using Ticket = std::shared_ptr<void>;

  explicit MonitorLink(UniqueFd socket);

  // `handle` gets each message that is not a reply. The process exits when the monitor goes.
  void Listen(std::function<void(const Fields&)> handle);

  // Waits until the monitor has room, so that no traffic outruns its record by much.
  void Send(const Fields& message);

  // A refusal goes at once, and the rest in batches.
  void Tell(const Report& report);

  Ticket Ask(const Report& report, std::function<void(bool allow)> reply);

  // Calls `reply` later, or returns false because too many have been asked for lately.
  bool Identify(const Flow& flow, std::function<void(Owner)> reply);

  bool awaits_replies() const { return !replies_.empty(); }
  std::vector<UniqueFd> TakeDescriptors() { return wire_.TakeDescriptors(); }

 private:
  using Reply = std::function<void(FieldReader&)>;

  void Read();
  void Flush();

  Wire wire_;
  Trigger readable_;
  Trigger batch_;
  std::function<void(const Fields&)> handle_;
  uint64_t tickets_ = 0;
  std::map<uint64_t, Reply> replies_;
  SteadyClock::time_point searches_paid_;  // Each search for an owner moves it on.
};

}  // namespace cordon::enforcer
