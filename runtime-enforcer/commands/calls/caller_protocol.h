// What `cordon exec` and a detached sandbox's monitor say to each other. The caller sends Hello, a
// CallRequest and, after Began, its input. It gets the output, and last a RunReport or Refused.
// Hanging up cancels the call. protocols/control_protocol.h has the rules for versions.
#pragma once

#include <variant>

#include "runtime-enforcer/protocols/call_protocol.h"
#include "runtime-enforcer/protocols/call_request.h"
#include "runtime-enforcer/protocols/control_protocol.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer::caller {

using Request = std::variant<control::Hello, CallRequest, calls::Input>;
// It comes with the descriptors of calls::Pipes, unless the streams pass through the monitor.
struct Began {};
using Reply = std::variant<control::Refused, calls::Output, RunReport, Began>;

// The monitor enters kCurrent when it starts the call, and kAnswered when it sends the last reply.
enum class Stage { kNew, kGreeted, kWaiting, kCurrent, kAnswered };

// A violation ends only that caller's connection.
inline constexpr RequestTable kFromCaller{control::kOtherVersion,
                                          Accept<control::Hello>({Stage::kNew}, Stage::kGreeted),
                                          Accept<CallRequest>({Stage::kGreeted}, Stage::kWaiting),
                                          Accept<calls::Input>({Stage::kCurrent})};

// Refuses another version's Hello and a chunk that is too large. A time limit of 0 means none.
inline bool Vet(Request& request) {
  if (const auto* const hello = std::get_if<control::Hello>(&request))
    return hello->version == control::kVersion;
  if (const auto* const input = std::get_if<calls::Input>(&request))
    return input->bytes.size() <= calls::kChunkBytes;
  auto& limit = std::get<CallRequest>(request).time_limit;
  if (limit && limit->count() <= 0) limit.reset();
  return true;
}

using MonitorEnd = Channel<Request, Reply, Vet>;
using CallerEnd = Channel<Reply, Request>;

}  // namespace cordon::enforcer::caller
