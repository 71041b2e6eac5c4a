#include "compiler/bpf/compile.h"

#include "compiler/analysis/prove.h"
#include "compiler/bpf/libseccomp.h"
#include "compiler/bpf/optimise.h"

namespace cordon {

std::string_view FilterBackendName(FilterBackend backend) {
  return backend == FilterBackend::kCordon ? "cordon" : "libseccomp";
}

std::optional<FilterBackend> ParseFilterBackend(std::string_view name) {
  for (const FilterBackend backend : {FilterBackend::kCordon, FilterBackend::kLibseccomp}) {
    if (name == FilterBackendName(backend)) return backend;
  }
  return std::nullopt;
}

llvm::Expected<BpfProgram> CompileFilter(const FilterSpec& spec, FilterBackend backend) {
  const bool ours = backend == FilterBackend::kCordon;
  CORDON_ASSIGN(BpfProgram program, ours ? EmitOptimised(spec) : EmitWithLibseccomp(spec));
  if (llvm::Error error = ProveFilter(program, spec)) {
    if (ours) return error;
    return MakeError("libseccomp cannot express this policy exactly: " +
                     llvm::toString(std::move(error)));
  }
  return program;
}

}  // namespace cordon
