#include "runtime-enforcer/confined/gateway/monitor_link.h"

#include <algorithm>

#include "runtime-enforcer/protocols/control_socket.h"

namespace cordon::enforcer {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kBatchTime{10};
constexpr size_t kBatchBytes = 32 << 10;
// A search walks /proc in the monitor: 200 at once, and then 100 a second.
constexpr milliseconds kSearchPrice{10};
constexpr milliseconds kSearchCredit = 200 * kSearchPrice;
constexpr size_t kMaxUnanswered = 1024;

}  // namespace

MonitorLink::MonitorLink(UniqueFd socket)
    : wire_(std::move(socket), kMaxControlMessageBytes),
      readable_([this] { Read(); }),
      batch_([this] { Flush(); }) {}

void MonitorLink::Listen(std::function<void(const Fields&)> handle) {
  handle_ = std::move(handle);
  readable_.Watch(wire_.fd(), true, false);
}

void MonitorLink::Send(const Fields& message) {
  wire_.Queue(message);
  Flush();
}

void MonitorLink::Tell(const Report& report) {
  Fields message = {"report"};
  report.AppendTo(message);
  wire_.Queue(message);
  if (report.refusal || wire_.queued() >= kBatchBytes) return Flush();
  if (!batch_.armed()) batch_.After(kBatchTime);
}

MonitorLink::Ticket MonitorLink::Ask(const Report& report, std::function<void(bool)> reply) {
  const uint64_t number = ++tickets_;
  replies_[number] = [reply = std::move(reply)](FieldReader& reader) {
    reply(reader.Number(1) == 1);
  };
  Fields message = {"ask", std::to_string(number)};
  report.AppendTo(message);
  Send(message);
  return {this, [number](MonitorLink* link) {
            if (link->replies_.erase(number) > 0) link->Send({"withdraw", std::to_string(number)});
          }};
}

bool MonitorLink::Identify(const Flow& flow, std::function<void(Owner)> reply) {
  const SteadyClock::time_point now = SteadyClock::now();
  if (searches_paid_ > now + kSearchCredit || replies_.size() >= kMaxUnanswered) return false;
  searches_paid_ = std::max(searches_paid_, now) + kSearchPrice;
  const uint64_t number = ++tickets_;
  replies_[number] = [reply = std::move(reply)](FieldReader& reader) {
    reply({reader.Number(), reader.Text()});
  };
  Send({"who", std::to_string(number), std::to_string(flow.protocol),
        flow.source.address().ToString(), std::to_string(flow.source.port()),
        flow.destination.address().ToString(), std::to_string(flow.destination.port())});
  return true;
}

void MonitorLink::Read() {
  if (!wire_.Fill()) ::_exit(1);
  while (const std::optional<Fields> message = wire_.Next()) {
    FieldReader reader(*message);
    if (reader.Text() != "reply") {
      handle_(*message);
    } else if (const auto reply = replies_.extract(reader.Number())) {
      reply.mapped()(reader);
    }
  }
}

void MonitorLink::Flush() {
  while (wire_.queued() > 0) {
    if (!wire_.Flush(std::chrono::hours(1))) ::_exit(1);
  }
}

}  // namespace cordon::enforcer
