// Compiles a FilterSpec into a seccomp filter, and proves the result.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/policy/filter_spec.h"
#include "support/error.h"

namespace cordon {

enum class FilterBackend {
  kCordon,      // Our optimiser.
  kLibseccomp,  // The reference. It refuses, by name, a syscall that it cannot filter exactly.
};

std::string_view FilterBackendName(FilterBackend backend);  // "cordon", "libseccomp"
std::optional<FilterBackend> ParseFilterBackend(std::string_view name);

// The program returns ExpectedReturn(spec, ...) for every input. It is an error if it would be too
// long for the kernel, or if that cannot be proved. Our back end's bytes depend only on `spec`.
llvm::Expected<BpfProgram> CompileFilter(const FilterSpec& spec,
                                         FilterBackend backend = FilterBackend::kCordon);

}  // namespace cordon
