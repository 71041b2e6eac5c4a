// What the monitor accepts from the init inside gVisor. The workload may have compromised gVisor's
// kernel, so init is not trusted.
#pragma once

#include "runtime-enforcer/protocols/gvisor_protocol.h"
#include "runtime-enforcer/protocols/request_table.h"

namespace cordon::enforcer::gvisor {

inline constexpr size_t kMaxBytesToMonitor = 2 * kMaxArgumentBytes;

enum class Stage { kStarting, kRunning, kEnded };

inline constexpr RequestTable kFromInit{
    "gVisor sent what Cordon's init never would, so the run was ended",
    Accept<Started>({Stage::kStarting}, Stage::kRunning),
    Accept<Stop>({Stage::kRunning}),
    Accept<Executed>({Stage::kRunning}),
    Accept<FileTooLarge>({Stage::kRunning}),
    Accept<ForkRefused>({Stage::kRunning}),
    Accept<Suspended>({Stage::kRunning}),
    Accept<SocketAnswer>({Stage::kRunning}),
    Accept<Failure>({Stage::kStarting, Stage::kRunning}, Stage::kEnded),
    Accept<Ended>({Stage::kRunning}, Stage::kEnded)};

// Cuts each path to PATH_MAX, and refuses numbers that the kernel could not have given.
bool Vet(ToMonitor& message);

using MonitorEnd = Channel<ToMonitor, ToInit, Vet>;

}  // namespace cordon::enforcer::gvisor
