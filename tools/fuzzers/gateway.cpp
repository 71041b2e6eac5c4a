// HTTP, request paths, TLS hellos and DNS, as the workload sends them.
#include "runtime-enforcer/confined/gateway/testing/fuzz_parsers.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {

Subject Gateway() {
  const auto run = [](std::string_view bytes, const std::string& /*folder*/) {
    testing::FuzzNetworkParsers(bytes);
    return true;
  };
  return {run, testing::NetworkSeeds()};
}

}  // namespace cordon::fuzz
