// The fuzzing subject for HTTP/2.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cordon::testing {

// Gives the bytes to the gateway as a client's frames, and as a server's. Aborts if a promise of
// Http2Peer does not hold. Returns whether they held a request or a reply.
bool FuzzHttp2(std::string_view bytes);

std::vector<std::string> Http2Seeds();

}  // namespace cordon::testing
