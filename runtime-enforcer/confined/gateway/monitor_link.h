// The gateway's end of its channel to the monitor.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>

#include "runtime-enforcer/confined/gateway/loop.h"
#include "runtime-enforcer/os/socket_address.h"
#include "runtime-enforcer/protocols/gateway_protocol.h"

namespace cordon::enforcer {

class MonitorLink {
 public:
  // A question to the monitor. Destroying it withdraws the question.
  using Ticket = std::shared_ptr<void>;

  explicit MonitorLink(UniqueFd socket);

  llvm::Expected<gateway::Start> AwaitStart();

  // `handle` gets each message that is not a reply. The process exits when the monitor goes.
  void Listen(std::function<void(gateway::ToGateway&)> handle);

  // Waits until the monitor has room, so that traffic cannot get far ahead of the journal.
  void Send(const gateway::ToMonitor& message);

  // Sends a refusal at once, and other reports in batches.
  void Tell(Report report);

  Ticket Ask(Report report, std::function<void(bool allow)> reply);

  // Calls `reply` later, or returns false if there have been too many recent requests.
  bool Identify(const Flow& flow, std::function<void(Owner)> reply);

  // Sends Synced once each Identify so far has had its reply, and the loop has turned again.
  void Sync();

  bool awaits_replies() const { return !replies_.empty(); }
  std::vector<UniqueFd> TakeDescriptors() { return channel_.TakeDescriptors(); }

 private:
  using Reply = std::function<void(gateway::Reply&)>;

  void Read();
  void Flush();
  void SendSynced();

  gateway::GatewayEnd channel_;
  Trigger readable_;
  Trigger batch_;
  Trigger synced_;
  std::function<void(gateway::ToGateway&)> handle_;
  uint64_t tickets_ = 0;
  std::map<uint64_t, Reply> replies_;
  // Rate limit: each search for an owner advances this time.
  SteadyClock::time_point searches_paid_;
  bool identifies_all_ = false;
  std::set<uint64_t> searches_;  // The tickets of the Identify messages that have had no reply.
  std::deque<uint64_t> syncs_;   // For each Sync that has had no answer, the last ticket before it.
};

}  // namespace cordon::enforcer
