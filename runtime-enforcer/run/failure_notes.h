// When the command fails, says what it was refused just before. These are the refusals that other
// summaries leave out because a program usually manages without, such as a library's settings.
#pragma once

#include <memory>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

// Whether nearly every program asks for this path, and none needs it.
bool IsNeverTheCause(const std::string& path);

// It reads only events, so it serves every level.
std::unique_ptr<Service> MakeFailureNotes();

}  // namespace cordon::enforcer
