#include "runtime-enforcer/confined/gateway/monitor_link.h"

#include <algorithm>

namespace cordon::enforcer {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kBatchTime{10};
constexpr size_t kBatchBytes = 32 << 10;
// A search walks /proc in the monitor, so allow a burst of 200, and then 100 a second.
constexpr milliseconds kSearchPrice{10};
constexpr milliseconds kSearchCredit = 200 * kSearchPrice;
constexpr size_t kMaxUnanswered = 1024;

}  // namespace

MonitorLink::MonitorLink(UniqueFd socket)
    : channel_(std::move(socket), gateway::kMaxBytesToGateway),
      readable_([this] { Read(); }),
      batch_([this] { Flush(); }),
      synced_([this] { SendSynced(); }) {}

llvm::Expected<gateway::Start> MonitorLink::AwaitStart() {
  std::optional<gateway::ToGateway> message = channel_.Await(RawChannel::kForever);
  if (message && std::holds_alternative<gateway::Start>(*message)) {
    identifies_all_ = std::get<gateway::Start>(*message).identifies_all;
    return std::get<gateway::Start>(std::move(*message));
  }
  return MakeError("the gateway cannot read its rules; it may be of another version of Cordon");
}

void MonitorLink::Listen(std::function<void(gateway::ToGateway&)> handle) {
  handle_ = std::move(handle);
  readable_.Watch(channel_.fd(), true, false);
}

void MonitorLink::Send(const gateway::ToMonitor& message) {
  channel_.Queue(message);
  Flush();
}

void MonitorLink::Tell(Report report) {
  const bool is_refusal = report.refusal.has_value();
  report.Shorten();
  channel_.Queue(std::move(report));
  if (is_refusal || channel_.queued() >= kBatchBytes) return Flush();
  if (!batch_.armed()) batch_.After(kBatchTime);
}

MonitorLink::Ticket MonitorLink::Ask(Report report, std::function<void(bool)> reply) {
  const uint64_t number = ++tickets_;
  replies_[number] = [reply = std::move(reply)](gateway::Reply& given) { reply(given.allow); };
  report.Shorten();
  Send(gateway::Ask{number, std::move(report)});
  return {this, [number](MonitorLink* link) {
            if (link->replies_.erase(number) > 0) link->Send(gateway::Withdraw{number});
          }};
}

bool MonitorLink::Identify(const Flow& flow, std::function<void(Owner)> reply) {
  const SteadyClock::time_point now = SteadyClock::now();
  const bool is_hurried = searches_paid_ > now + kSearchCredit;
  if ((is_hurried && !identifies_all_) || replies_.size() >= kMaxUnanswered) return false;
  if (!is_hurried) searches_paid_ = std::max(searches_paid_, now) + kSearchPrice;
  const uint64_t number = ++tickets_;
  searches_.insert(number);
  replies_[number] = [reply = std::move(reply)](gateway::Reply& given) {
    reply(std::move(given.owner));
  };
  Send(gateway::Identify{number, static_cast<uint8_t>(flow.protocol), flow.source.address(),
                         flow.source.port(), flow.destination.address(), flow.destination.port(),
                         is_hurried});
  return true;
}

void MonitorLink::Sync() {
  syncs_.push_back(tickets_);
  if (!synced_.armed()) synced_.After({});
}

void MonitorLink::SendSynced() {
  for (; !syncs_.empty() && (searches_.empty() || *searches_.begin() > syncs_.front());
       syncs_.pop_front()) {
    Send(gateway::Synced{});
  }
}

void MonitorLink::Read() {
  channel_.Fill();
  while (std::optional<gateway::ToGateway> message = channel_.Next()) {
    auto* const reply = std::get_if<gateway::Reply>(&*message);
    if (reply == nullptr) {
      handle_(*message);
    } else if (const auto waiting = replies_.extract(reply->ticket)) {
      searches_.erase(reply->ticket);
      waiting.mapped()(*reply);
      if (!syncs_.empty() && !synced_.armed()) synced_.After({});
    }
  }
  if (channel_.broken()) ::_exit(1);
}

void MonitorLink::Flush() {
  if (!channel_.Flush(RawChannel::kForever)) ::_exit(1);
}

}  // namespace cordon::enforcer
