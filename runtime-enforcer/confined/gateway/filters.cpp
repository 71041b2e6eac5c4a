#include "runtime-enforcer/confined/gateway/filters.h"

#include <array>

#include "runtime-enforcer/confined/gateway/inspect/inspect_filter.h"
#include "runtime-enforcer/confined/gateway/secrets/secret_filters.h"

namespace cordon::enforcer {

std::span<const FilterKind> FilterKinds() {
  static constexpr std::array kKinds = {
      FilterKind{MakeInspectFilter, /*judges=*/true},
      FilterKind{MakeRangeFilter},
      FilterKind{MakeMaskFilter},
      FilterKind{MakeDecompressFilter},
      FilterKind{MakeRejectionFilter},
      FilterKind{MakeSwapFilter},
      FilterKind{MakeSigningFilter},
      FilterKind{MakeStrayStandInFilter},
  };
  return kKinds;
}

}  // namespace cordon::enforcer
