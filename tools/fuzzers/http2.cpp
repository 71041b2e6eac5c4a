// HTTP/2 frames, from the workload and from servers.
#include "runtime-enforcer/confined/gateway/testing/fuzz_http2.h"
#include "tools/fuzzers/subjects.h"

namespace cordon::fuzz {

Subject Http2() {
  const auto run = [](std::string_view bytes, const std::string& /*folder*/) {
    return testing::FuzzHttp2(bytes);
  };
  return {run, testing::Http2Seeds()};
}

}  // namespace cordon::fuzz
