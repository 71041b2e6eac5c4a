// The gateway's process: it gathers what it needs from the host, confines itself, and serves.
#pragma once

#include <vector>

#include "compiler/policy/network_rules.h"
#include "runtime-enforcer/protocols/secret_binding.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// Whether the rules need a certificate authority.
bool OpensTls(const NetworkRules& rules);

// In a child of the monitor that holds no signing key. Its first message is "ready" with the
// authority's certificate, or "failed" with the reason.
[[noreturn]] void BecomeGateway(UniqueFd channel, const NetworkRules& rules,
                                const std::vector<SecretBinding>& secrets);

}  // namespace cordon::enforcer
