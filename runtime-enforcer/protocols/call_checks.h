// What the monitor accepts from a call server. The server runs beside the workload, or on a guest's
// kernel that the workload may have compromised, so it is not trusted.
#pragma once

#include <string>

#include "audit/store/run_facts.h"
#include "runtime-enforcer/protocols/call_protocol.h"
#include "runtime-enforcer/protocols/request_table.h"

namespace cordon::enforcer::calls {

inline constexpr size_t kMaxBytesToMonitor = kChunkBytes + 64;

// The monitor's own messages and timers make the other changes of state.
enum class Stage { kStarting, kIdle, kRunning, kKilling, kSettling, kQuitting };

inline constexpr RequestTable kFromServer{
    "the sandbox sent what its call server never would, so it was ended",
    Accept<Greeting>({Stage::kStarting}, Stage::kIdle),
    Accept<Taken>({Stage::kRunning, Stage::kKilling}),
    Accept<Pipes>({Stage::kRunning, Stage::kKilling}),
    Accept<Output>({Stage::kRunning, Stage::kKilling}),
    Accept<Ended>({Stage::kRunning, Stage::kKilling}, Stage::kSettling)};

// Refuses another version's greeting, a chunk that is too large, and a signal that does not exist.
bool Vet(ToMonitor& message);

using MonitorEnd = Channel<ToMonitor, ToServer, Vet>;

// `program` is the first word of the call's command.
audit::Outcome OutcomeOf(Ended ended, const std::string& program);

}  // namespace cordon::enforcer::calls
