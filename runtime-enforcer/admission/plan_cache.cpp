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
  const CacheEntry entry("policy",
                         Pack(path, ToOptional(RealPath(path)), options.name, options.set));
  if (const std::optional<std::string> bytes = entry.Read()) {
    LoadedPolicy kept;
    if (Unpack(*bytes, kept.policy, kept.host_files) && IsCurrent(*kept.policy, kept.host_files))
      return kept;
  }
  CORDON_ASSIGN(LoadedPolicy loaded, LoadPolicy(path, options));
  if (loaded.policy && loaded.manifest_sha256.empty() && loaded.policy->ceilings.empty() &&
      std::ranges::none_of(loaded.policy->params,
                           [](const Param& p) { return p.under.has_value(); }) &&
      IsCurrent(*loaded.policy, loaded.host_files)) {
    entry.Write(Pack(loaded.policy, loaded.host_files));
  }
  return loaded;
}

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
