// Gives the same bytes to each parser that handles secrets, and aborts if a property does not hold.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::testing {

void FuzzSecretParsers(std::string_view bytes);
std::vector<std::string> SecretSeeds();

}  // namespace cordon::testing
