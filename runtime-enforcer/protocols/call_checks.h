// What the monitor accepts from a call server. The server runs beside the workload, or on a guest's
// kernel that the workload may have compromised, so it is not trusted. The monitor also ends the
// sandbox if a message names a call that is not running.
#pragma once

#include <string>

#include "audit/store/run_facts.h"
#include "runtime-enforcer/protocols/call_protocol.h"
#include "runtime-enforcer/protocols/request_table.h"

namespace cordon::enforcer::calls {

inline constexpr size_t kMaxBytesToMonitor = kChunkBytes + 64;

enum class Stage { kStarting, kServing };

inline constexpr RequestTable kFromServer{
    "the sandbox sent what its call server never would, so it was ended",
    Accept<Greeting>({Stage::kStarting}, Stage::kServing),
    Accept<Taken>({Stage::kServing}),
    Accept<Output>({Stage::kServing}),
    Accept<Started>({Stage::kServing}),
    Accept<Ended>({Stage::kServing}),
    Accept<Pipes>({Stage::kServing}),
    Accept<Signalled>({Stage::kServing}),
    Accept<Vacant>({Stage::kServing})};

// Refuses another version's greeting, a chunk that is too large, and a signal that does not exist.
bool Vet(ToMonitor& message);

using MonitorEnd = Channel<ToMonitor, ToServer, Vet>;

// `program` is the first word of the call's command, and `folder` is where it was to start.
audit::Outcome OutcomeOf(Ended ended, const std::string& program, const std::string& folder);

}  // namespace cordon::enforcer::calls
