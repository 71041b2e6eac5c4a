#include "runtime-enforcer/admission/plan_cache.h"

#include <sys/stat.h>

#include <algorithm>

#include "compiler/bpf/compile.h"
#include "runtime-enforcer/admission/cache_entry.h"
#include "support/files.h"
#include "support/packing.h"

namespace cordon::enforcer {
namespace {

// Whether the files hold exactly the text that the policy was made from.
bool IsCurrent(const Policy& policy, const std::vector<std::string>& files) {
  size_t next = 0;
  for (const SourceFile& source : policy.sources) {
    if (source.builtin) continue;
    struct stat status;  // A pipe can be read only once.
    if (next == files.size()) return false;
    const std::string& file = files[next++];
    if (::stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
        ToOptional(ReadFile(file, source.text.size())) != source.text) {
      return false;
    }
  }
  return next == files.size();
}

}  // namespace

llvm::Expected<LoadedPolicy> LoadThroughCache(const std::string& path, const LoadOptions& options) {
  if (!options.within.empty() || options.permitted_waivers || !options.manifest_sha256.empty())
    return LoadPolicy(path, options);
  Packer inputs;
  inputs(path, ToOptional(RealPath(path)), options.name, options.set);
  const CacheEntry entry("policy", inputs.bytes());
  if (const std::optional<std::string> bytes = entry.Read()) {
    LoadedPolicy kept;
    Unpacker{*bytes}(kept.policy, kept.host_files);
    if (IsCurrent(*kept.policy, kept.host_files)) return kept;
  }
  CORDON_ASSIGN(LoadedPolicy loaded, LoadPolicy(path, options));
  if (loaded.policy && loaded.manifest_sha256.empty() && loaded.policy->ceilings.empty() &&
      std::ranges::none_of(loaded.policy->params,
                           [](const Param& p) { return p.under.has_value(); }) &&
      IsCurrent(*loaded.policy, loaded.host_files)) {
    Packer value;
    value(loaded.policy, loaded.host_files);
    entry.Write(value.bytes());
  }
  return loaded;
}

llvm::Expected<BpfProgram> CompileThroughCache(const FilterSpec& spec) {
  Packer inputs;
  inputs(spec);
  const CacheEntry entry("filter", inputs.bytes());
  BpfProgram filter;
  if (const std::optional<std::string> bytes = entry.Read()) {
    Unpacker{*bytes}(filter);
    return filter;
  }
  CORDON_ASSIGN(filter, CompileFilter(spec, FilterBackend::kCordon));
  Packer value;
  value(filter);
  entry.Write(value.bytes());
  return filter;
}

}  // namespace cordon::enforcer
