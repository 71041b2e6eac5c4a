// What the monitor tells the gateway about a secret. Only the gateway reads the value.
#pragma once

#include <string>

#include "compiler/policy/policy.h"
#include "support/error.h"
#include "support/text.h"

namespace cordon::enforcer {

struct SecretBinding {
  std::string name;
  std::string source;  // "env:VARIABLE", "file:PATH" or "command:SHELL".
  std::string stand_in;
  Origin origin;
};

inline llvm::Error SecretError(const SecretBinding& secret, const llvm::Twine& problem) {
  return MakeError(Printable(secret.origin.ToString()) + ": secret " + secret.name + ": " +
                   problem);
}

}  // namespace cordon::enforcer
