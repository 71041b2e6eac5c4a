// One command that a caller asks a detached sandbox to run.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/protocols/call_protocol.h"
#include "support/error.h"

namespace cordon::enforcer {

struct CallRequest {
  // Refuses what is malformed, or too large for the server or the journal.
  llvm::Error Check() const;

  std::vector<std::string> command;
  std::map<std::string, std::string> labels;
  // When it passes, every process of the call is killed. With a limit they are also killed when
  // the command ends, unless `keeps_processes` is set.
  std::optional<std::chrono::milliseconds> time_limit;
  // The caller is answered once the command has started, and the call goes on without it. It has no
  // input, and its output is discarded.
  bool in_background = false;
  bool joins_output = false;  // Both streams lead to one file, so they share a pipe and keep order.
  bool keeps_processes = false;
  // The call server's own program runs `command`: see inside/call_server/builtin.h.
  bool is_builtin = false;
  std::string folder;  // Inside the sandbox. A relative one starts at the policy's working folder.
  // Added to the policy's variables. The journal gets only their names.
  std::map<std::string, std::string> variables;
  // Gives the command a terminal of this size for all three streams.
  std::optional<calls::WindowSize> terminal;
  // CallClient sets these two itself.
  bool has_input = true;
  bool takes_pipes = false;
};

// A file that a built-in call copied, as its caller saw it.
struct Transfer {
  bool IsValid() const;

  bool is_inward = false;
  std::string path;  // Inside the sandbox.
  uint64_t size = 0;
  std::string digest;  // SHA-256, in hex.
  int32_t error = 0;   // An errno, or 0.
};

}  // namespace cordon::enforcer
