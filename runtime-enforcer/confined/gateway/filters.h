// The filters that a request passes, in order from the client to the server.
#pragma once

#include <memory>
#include <span>

#include "runtime-enforcer/confined/gateway/http_filter.h"

namespace cordon::enforcer {

struct FilterKind {
  // Null if the request needs no such filter. It has no side effects.
  std::unique_ptr<HttpFilter> (*make)(FilterLink& link, const HttpHead& request);
  // It enforces rules, so a request that lacks it cannot go on once a reload calls for it.
  bool judges = false;
};

std::span<const FilterKind> FilterKinds();

}  // namespace cordon::enforcer
