#include "runtime-enforcer/admission/plan_cache.h"

#include "compiler/bpf/compile.h"
#include "runtime-enforcer/admission/cache_entry.h"
#include "support/packing.h"

namespace cordon::enforcer {

llvm::Expected<BpfProgram> CompileThroughCache(const FilterSpec& spec) {
  const CacheEntry entry("filter", Pack(spec));
  BpfProgram filter;
  if (const std::optional<std::string> bytes = entry.Read(); bytes && Unpack(*bytes, filter))
    return filter;
  CORDON_ASSIGN(filter, CompileFilter(spec, FilterBackend::kCordon));
  entry.Write(Pack(filter));
  return filter;
}

}  // namespace cordon::enforcer
