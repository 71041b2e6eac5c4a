#include "runtime-enforcer/protocols/gateway_protocol.h"

#include <algorithm>

namespace cordon::enforcer::gateway {
namespace {

bool VetReport(Report& report) {
  report.Shorten();
  return std::max({report.owner.pid, report.connection, report.status, report.bytes_out,
                   report.bytes_in, report.duration_ms}) <= INT64_MAX;
}

}  // namespace

bool Vet(ToMonitor& message) {
  if (auto* const report = std::get_if<Report>(&message)) return VetReport(*report);
  if (auto* const ask = std::get_if<Ask>(&message))
    return ask->ticket != 0 && VetReport(ask->report);
  const auto* const withdraw = std::get_if<Withdraw>(&message);
  return withdraw == nullptr || withdraw->ticket != 0;
}

bool OpensTls(const NetworkRules& rules) {
  return !rules.secrets.empty() ||
         std::ranges::any_of(rules.hosts, [](const HostRule& rule) { return rule.NeedsHttp(); });
}

}  // namespace cordon::enforcer::gateway
