// Which of several rules for one syscall wins, when libseccomp builds the filter.
#pragma once

#include <string>
#include <vector>

#include "compiler/import/profile.h"

namespace cordon::import {

// Takes `clauses` in the order in which runc would add them, and leaves those that count, in an
// order in which the first match decides. Fails if no such order does what libseccomp does.
llvm::Error OrderAsLibseccomp(const std::string& syscall, const Verdict& fallback,
                              std::vector<Clause>& clauses, Warnings& warnings);

}  // namespace cordon::import
