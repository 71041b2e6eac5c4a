// One read-only SQL statement over the views `events`, `runs` and `labels`.
#pragma once

#include <cstdio>
#include <string>

#include "audit/review/rows_out.h"
#include "audit/review/store_source.h"

namespace cordon::audit {

llvm::Error PrintSqlAnswer(StoreSource& source, const std::string& sql, Format format,
                           std::FILE* out);

}  // namespace cordon::audit
