// What the monitor tells the gateway about a secret. Only the gateway reads the value.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "compiler/policy/policy.h"
#include "support/error.h"
#include "support/text.h"

namespace cordon::enforcer {

// Each text is "env:VARIABLE", "file:PATH" or "command:SHELL".
struct SecretSource {
  std::string first;
  std::string again;     // For while the workload runs. Empty if it is read only once.
  std::string why_once;  // Set if a file or a command is read only once.
};

struct SecretBinding {
  // A `sigv4` secret has three sources, and any other has one.
  enum Part { kValue, kAwsKeyId, kAwsSessionToken };

  std::string name;
  Origin origin;
  std::vector<SecretSource> sources;
  std::chrono::milliseconds period{};  // How often they are read again. Zero for never.

  bool signs() const { return sources.size() > 1; }
};

// A variable of the workload that holds a stand-in.
struct StandIn {
  std::string variable;
  std::string value;
};

inline llvm::Error SecretError(const SecretBinding& secret, const llvm::Twine& problem) {
  return MakeError(Printable(secret.origin.ToString()) + ": secret " + secret.name + ": " +
                   problem);
}

}  // namespace cordon::enforcer
