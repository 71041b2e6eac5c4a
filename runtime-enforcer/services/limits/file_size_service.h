// `file-size`: an rlimit, whose hits show as the SIGXFSZ that comes with each refused write.
#pragma once

#include <memory>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

std::unique_ptr<Service> MakeFileSizeService(const Setting<uint64_t>& limit,
                                             audit::Basis basis = audit::Basis::kEnforced);

}  // namespace cordon::enforcer
