// Gives hostile bytes to everything that parses the workload's traffic. tools/fuzz drives it with
// libFuzzer, and the unit tests with mutations of the seeds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::testing {

// Aborts if a property that the gateway relies on does not hold.
void FuzzNetworkParsers(std::string_view bytes);

std::vector<std::string> NetworkSeeds();

// A ClientHello with a server_name extension for each name, in records of at most this size.
std::string ClientHello(const std::vector<std::string>& names, size_t record_bytes = 16384);

}  // namespace cordon::testing
