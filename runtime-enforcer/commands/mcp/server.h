// A Model Context Protocol server on standard input and output, with tools that run commands and
// work on files.
#pragma once

#include <chrono>
#include <cstddef>

#include "runtime-enforcer/commands/calls/detach.h"

namespace cordon::enforcer {

struct McpOptions {
  std::chrono::milliseconds time_limit = std::chrono::minutes(5);  // A caller may ask for less.
  size_t max_output_bytes = 32 << 10;                              // Of each stream, or of a file.
  bool keep_state = false;  // One detached sandbox for all calls, instead of a run for each.
  std::chrono::milliseconds idle_limit = kDefaultIdleLimit;
};

// Every call runs as `request` says, which was admitted once: nothing that a client sends, and no
// later change to the policy's files, alters it. Returns once the input has ended and each call is
// answered.
llvm::Error ServeMcp(RunRequest request, const McpOptions& options);

}  // namespace cordon::enforcer
