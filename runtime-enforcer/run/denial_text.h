// Puts an event that was refused into words that are safe to print.
#pragma once

#include <string>
#include <string_view>

#include "audit/journal/event.h"

namespace cordon::enforcer {

// "/usr/bin/cat tried to read /data and was refused: the path is not in the sandbox."
std::string Sentence(const audit::Event& event);

// The change that would allow it, or else why Cordon offers none. It may be empty.
std::string AdviceOf(const audit::Event& event);

bool HasDetail(const audit::Event& event, std::string_view name);
// As it is, so not safe to print. Empty if the event has no such text.
std::string DetailText(const audit::Event& event, std::string_view name);

}  // namespace cordon::enforcer
