#pragma once

#include <string>
#include <string_view>

namespace cordon::enforcer {

// The certificates of a PEM bundle as a trust store in Java's JKS format, with the customary
// password. Those with OpenSSL's own trust settings are left out, because Java cannot apply them.
std::string JavaKeyStore(std::string_view pem);

}  // namespace cordon::enforcer
