// What a caller and a detached sandbox's monitor say to each other. A connection serves one call.
// The caller sends Hello and a CallRequest. It gets Began, the output, and last a RunReport or
// Refused. Meanwhile it may send its input, with at most calls::kWindow chunks that have had no
// Taken. Hanging up cancels the call. protocols/control_protocol.h has the rules for versions.
//
// The monitor knows which call a connection serves, and ignores `call` in these messages. The
// exception is a Signal in place of the CallRequest, which is answered with Done or Refused.
#pragma once

#include <algorithm>
#include <csignal>
#include <variant>

#include "runtime-enforcer/protocols/call_protocol.h"
#include "runtime-enforcer/protocols/call_request.h"
#include "runtime-enforcer/protocols/control_protocol.h"
#include "runtime-enforcer/run/run_report.h"

namespace cordon::enforcer::caller {

struct Transfers {
  std::vector<Transfer> files;
};
using Request = std::variant<control::Hello, CallRequest, calls::Input, calls::Signal,
                             calls::Resize, calls::Kill, Transfers>;

// It comes with the descriptors of calls::Pipes, unless the streams pass through the monitor.
struct Began {
  int64_t call = 0;
};
using Reply =
    std::variant<control::Refused, calls::Output, RunReport, Began, calls::Taken, control::Done>;

enum class Stage { kNew, kGreeted, kCalling };

// A violation ends only that caller's connection.
inline constexpr RequestTable kFromCaller{
    control::kOtherVersion,
    Accept<control::Hello>({Stage::kNew}, Stage::kGreeted),
    Accept<CallRequest>({Stage::kGreeted}, Stage::kCalling),
    Accept<calls::Signal>({Stage::kGreeted, Stage::kCalling}, Stage::kCalling),
    Accept<calls::Input>({Stage::kCalling}),
    Accept<calls::Resize>({Stage::kCalling}),
    Accept<calls::Kill>({Stage::kCalling}),
    Accept<Transfers>({Stage::kCalling})};

// Refuses another version's Hello, a chunk that is too large, and a signal that does not exist. A
// time limit of 0 means none.
inline bool Vet(Request& request) {
  if (const auto* const hello = std::get_if<control::Hello>(&request))
    return hello->version == control::kVersion;
  if (const auto* const input = std::get_if<calls::Input>(&request))
    return input->bytes.size() <= calls::kChunkBytes;
  if (const auto* const signal = std::get_if<calls::Signal>(&request))
    return signal->number > 0 && signal->number < NSIG;
  if (const auto* const transfers = std::get_if<Transfers>(&request))
    return std::ranges::all_of(transfers->files, &Transfer::IsValid);
  if (auto* const call = std::get_if<CallRequest>(&request); call != nullptr && call->time_limit) {
    call->time_limit = std::min(*call->time_limit, RawChannel::kForever);
    if (call->time_limit->count() <= 0) call->time_limit.reset();
  }
  return true;
}

using MonitorEnd = Channel<Request, Reply, Vet>;
using CallerEnd = Channel<Reply, Request>;

}  // namespace cordon::enforcer::caller
