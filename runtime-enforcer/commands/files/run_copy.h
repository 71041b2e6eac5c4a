// One copy, as `cordon cp` makes it: with this process's streams, and to its end.
#pragma once

#include <string>

#include "runtime-enforcer/commands/files/file_call.h"

namespace cordon::enforcer::files {

// A `host_path` such as /dev/stdin or /dev/fd/3 stands for one file's content. An error means that
// the copy's end is not known. SIGINT, SIGTERM and SIGHUP end this process, once the copy has been
// cancelled and journalled.
llvm::Expected<Result> RunCopy(const std::string& run, const Copy& copy,
                               const CallOptions& options);

}  // namespace cordon::enforcer::files
