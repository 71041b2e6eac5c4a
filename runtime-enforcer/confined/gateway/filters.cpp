#include "runtime-enforcer/confined/gateway/filters.h"

#include <array>

#include "runtime-enforcer/confined/gateway/inspect/inspect_filter.h"
#include "runtime-enforcer/confined/gateway/secrets/secrets_filter.h"

namespace cordon::enforcer {

std::span<const FilterKind> FilterKinds() {
  static constexpr std::array kKinds = {
      FilterKind{MakeInspectFilter, /*judges=*/true},
      FilterKind{MakeSecretsFilter},
  };
  return kKinds;
}

}  // namespace cordon::enforcer
