// What all of the gateway's connections share.
#pragma once

#include <algorithm>
#include <memory>

#include "runtime-enforcer/confined/gateway/dns/resolver.h"
#include "runtime-enforcer/confined/gateway/inspect/inspect_state.h"
#include "runtime-enforcer/confined/gateway/monitor_link.h"
#include "runtime-enforcer/confined/gateway/proxy.h"
#include "runtime-enforcer/confined/gateway/secrets/secrets.h"
#include "runtime-enforcer/confined/gateway/tls.h"

namespace cordon::enforcer {

struct GatewayContext {
  MonitorLink& monitor;
  Resolver& resolver;
  NetworkRules rules;  // A reload replaces them, so nothing keeps a pointer into them.
  Secrets& secrets;
  Proxies proxies;
  std::unique_ptr<Tls> tls;  // Null if the run began with no rule that needs TLS interception.
  InspectState inspect;
};

// Times a connection or a request, and reports it early if it is long-lived, so that a crash cannot
// hide it.
class Stopwatch {
 public:
  // An upload is reported again each time it has doubled, from 1 MiB on.
  void ReportIfLasting(const Report& report, uint64_t sent, MonitorLink& monitor) {
    if (sent < next_report_ || Elapsed() < std::chrono::seconds(1)) return;
    next_report_ = std::max<uint64_t>(2 * sent, 1 << 20);
    Report early = report;
    early.open = true;
    early.bytes_out = sent;
    monitor.Tell(early);
  }

  std::chrono::milliseconds Elapsed() const {
    return std::chrono::duration_cast<std::chrono::milliseconds>(SteadyClock::now() - start_);
  }

 private:
  SteadyClock::time_point start_ = SteadyClock::now();
  uint64_t next_report_ = 0;
};

}  // namespace cordon::enforcer
