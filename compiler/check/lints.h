// The warnings about a merged policy, which `waive` can silence.
#pragma once

#include "compiler/check/layer.h"
#include "compiler/check/source_set.h"

namespace cordon::check {

void CheckWaiver(const ast::Statement& setting, const Scope& scope, Layer& layer);

// Also reports the syscall rules that conflict, which are errors.
void ReportLints(const SourceSet& sources, const Policy& policy, const LoadOptions& options,
                 Diagnostics& diags);

}  // namespace cordon::check
