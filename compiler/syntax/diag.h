// The kinds of diagnostic, for the code that reports them. Code that only shows them needs just
// diagnostics.h, and is not compiled again for each new kind.
#pragma once

#include "compiler/syntax/diagnostics.h"

namespace cordon {

enum class Diag {
#define CORDON_DIAGNOSTIC(name, code, severity, text) k##name,
#include "compiler/syntax/diagnostic_kinds.def"
#undef CORDON_DIAGNOSTIC
};

}  // namespace cordon
