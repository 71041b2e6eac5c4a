// The filters that enforce the `fetch`, `push`, `delete` and `tool` lines of an HTTP block.
#pragma once

#include <memory>

#include "runtime-enforcer/confined/gateway/http_filter.h"

namespace cordon::enforcer {

// Null unless the rules say that the request is git's or MCP's.
std::unique_ptr<HttpFilter> MakeInspectFilter(FilterLink& link, const HttpHead& request);

// For a request of git's that is refused by its path alone: says in the report what it was for.
void NameGitOperation(const HttpHead& request, Report& report);

}  // namespace cordon::enforcer
