#pragma once

#include <vector>

#include "compiler/check/bundle.h"
#include "compiler/check/load.h"
#include "compiler/check/scope.h"
#include "compiler/check/source_set.h"

namespace cordon::check {

// One scope for each file. A param's value is the bundle's, else that of --set, else its default.
// An Error is a wrong --set.
llvm::Expected<std::vector<Scope>> BindParams(const SourceSet& sources, const LoadOptions& options,
                                              const Bundle* bundle, Diagnostics& diags);

void ReportUnsetParams(const Scope& scope);

}  // namespace cordon::check
