// The files and variables that make a program in the sandbox ask the gateway for names, and make
// Java trust it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime-enforcer/monitor/service.h"

namespace cordon::enforcer {

void AddResolverFiles(const Job& job, Setup& setup);

// An nsswitch.conf whose `hosts` line is "files dns". Absent if `text` reaches DNS already.
std::optional<std::string> WithDnsLookups(std::string_view text);

// Call it before AddTrust, which then makes the file that this names.
void AddJavaTrust(Setup& setup);

}  // namespace cordon::enforcer
