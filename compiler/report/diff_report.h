#pragma once

#include <string>

#include "compiler/analysis/compare.h"
#include "compiler/report/operand.h"

namespace cordon::report {

bool IsWider(const Differences& differences);

// `format` is "text", "json" or "markdown". With no differences, the text is empty.
std::string FormatDiff(const Operand& before, const Operand& after, const Differences& differences,
                       std::string_view format);

}  // namespace cordon::report
