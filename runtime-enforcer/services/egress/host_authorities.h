// Which certificate authorities the host trusts.
#pragma once

#include <array>
#include <string>

#include "support/error.h"

namespace cordon::enforcer {

// Each variable names a file of authorities for some client.
inline constexpr std::array kTrustVariables = {
    "SSL_CERT_FILE",      "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",     "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE", "PIP_CERT",
    "AWS_CA_BUNDLE",      "CARGO_HTTP_CAINFO",
    "NPM_CONFIG_CAFILE",  "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"};

// In PEM: those of the host's trust store, and those that the variables of curl, git, node, pip and
// requests add. The store's folders are read whole, because their links lead to places that neither
// the gateway nor the workload can open.
llvm::Expected<std::string> HostAuthorities();

}  // namespace cordon::enforcer
