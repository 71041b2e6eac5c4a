// Turns HTTP/2's lists of fields into heads, and back.
#pragma once

#include <string_view>

#include "runtime-enforcer/confined/gateway/http_message.h"

namespace cordon::enforcer {

// `fields` has passed nghttp2's checks. `:authority` becomes Host, and `:scheme` is dropped.
HttpHead HeadOfHttp2(HttpFields fields);

// Without the fields that belong to an HTTP/1 connection. Trailers have no method and no status.
HttpFields Http2Fields(const HttpHead& head, std::string_view scheme);

}  // namespace cordon::enforcer
