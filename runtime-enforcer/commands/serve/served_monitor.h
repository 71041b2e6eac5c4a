// The process that monitors one served sandbox. It is a detached sandbox's monitor, with one more
// service, which obeys the server.
#pragma once

#include <string>

#include "runtime-enforcer/run/run.h"
#include "support/unique_fd.h"

namespace cordon::enforcer::serve {

// Returns once the record is signed. `channel` speaks owner_protocol.h. `socket` is the real path
// of the server's socket, which no mount may show, or empty.
void MonitorServed(RunRequest request, UniqueFd channel, const std::string& socket);

}  // namespace cordon::enforcer::serve
