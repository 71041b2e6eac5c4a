// The filters that put secrets into requests and keep them out of replies. They are declared in
// their order from the client to the server, so a reply is decompressed, then masked, then cut to
// its range. Each factory returns null for a request that does not need it.
#pragma once

#include <memory>

#include "runtime-enforcer/confined/gateway/http_filter.h"

namespace cordon::enforcer {

std::unique_ptr<HttpFilter> MakeRangeFilter(FilterLink& link, const HttpHead& request);
std::unique_ptr<HttpFilter> MakeMaskFilter(FilterLink& link, const HttpHead& request);
std::unique_ptr<HttpFilter> MakeDecompressFilter(FilterLink& link, const HttpHead& request);
std::unique_ptr<HttpFilter> MakeRejectionFilter(FilterLink& link, const HttpHead& request);
std::unique_ptr<HttpFilter> MakeSwapFilter(FilterLink& link, const HttpHead& request);
std::unique_ptr<HttpFilter> MakeSigningFilter(FilterLink& link, const HttpHead& request);
std::unique_ptr<HttpFilter> MakeStrayStandInFilter(FilterLink& link, const HttpHead& request);

// Whether the reply comes from a secret's host, or from a proxy that has seen its own credentials.
bool MayEchoSecret(FilterLink& link);

// Whether the request may be given real values.
bool MayCarrySecret(FilterLink& link, const HttpHead& request);

// Ends an exchange whose reply cannot be masked.
void WithholdReply(FilterLink& link, const std::string& why);

}  // namespace cordon::enforcer
