// How the `network` and `mcp` sections decide an attempt.
#pragma once

#include "compiler/report/answer.h"

namespace cordon::report {

// `policy` is as `level` enforces it, and `files` are its files.
Answer AnswerOnNetwork(const Policy& policy, Isolation level, const FileView& files,
                       const Attempt& attempt);

}  // namespace cordon::report
