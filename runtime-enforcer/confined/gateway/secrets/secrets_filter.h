// Puts secrets into a request, and masks them in its reply.
#pragma once

#include <memory>

#include "runtime-enforcer/confined/gateway/http_filter.h"

namespace cordon::enforcer {

std::unique_ptr<HttpFilter> MakeSecretsFilter(FilterLink& link, const HttpHead& request);

}  // namespace cordon::enforcer
