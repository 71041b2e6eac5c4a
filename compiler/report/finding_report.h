// Formats diagnostics for other programs.
#pragma once

#include <span>
#include <string>

#include "compiler/syntax/diagnostics.h"

namespace cordon::report {

struct Findings {
  std::vector<Diagnostic> diagnostics;
  std::vector<std::string> unreadable;  // For each file that could not be checked, the reason.
  bool ok = true;
};

// `format` is "json", "sarif" or "github".
std::string FormatFindings(const Findings& findings, std::string_view format);

}  // namespace cordon::report
