// The replies of a secret's host, and requests that are signed for AWS.
#include "runtime-enforcer/confined/gateway/testing/fuzz_secrets.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {

Subject Secrets() {
  const auto run = [](std::string_view bytes, const std::string& /*folder*/) {
    testing::FuzzSecretParsers(bytes);
    return true;
  };
  return {run, testing::SecretSeeds()};
}

}  // namespace cordon::fuzz
