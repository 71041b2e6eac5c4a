// Makes the value that the workload holds in place of a secret. Clients check a token's prefix,
// length and alphabet before they send it, so a stand-in has those of the secret's family. The
// family is all that it takes from the secret.
#pragma once

#include <string>
#include <string_view>

namespace cordon::enforcer {

// The same seed, variable and family always give the same stand-in.
std::string MakeStandIn(std::string_view seed, std::string_view variable, std::string_view real);

// For the two parts of a `sigv4` secret.
std::string MakeAwsKeyIdStandIn(std::string_view seed);
std::string MakeAwsSecretStandIn(std::string_view seed, std::string_view variable);

}  // namespace cordon::enforcer
