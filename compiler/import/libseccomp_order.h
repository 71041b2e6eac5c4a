// Which of several rules for one syscall wins, when libseccomp builds the filter.
#pragma once

#include "compiler/import/profile.h"

namespace cordon::import {

// Takes each syscall's clauses in the order in which runc would add them, and keeps those that have
// an effect, in an order in which the first match decides. Fails if clauses disagree and no such
// order does what libseccomp does.
llvm::Error OrderAsLibseccomp(Profile& profile, Warnings& warnings);

}  // namespace cordon::import
