#pragma once

#include <string_view>

#include "support/unique_fd.h"

namespace cordon::enforcer::vm {

struct ReaderParts {
  UniqueFd monitor;
  UniqueFd listener;  // For the guest's first port. It may be the connection itself.
  UniqueFd notices;   // From the file server: a byte when the disk is full, and the end if it died.
  std::string_view streams;  // For each: `r` to relay it, `t` for a terminal, `-` to leave it.
};

// Stands in for the workload: carries its streams and signals, and passes the rest of what the
// guest says on to the monitor. Returns once the guest has ended the run and its output is out,
// or false once it has told the monitor what went wrong.
bool ReadGuest(ReaderParts parts);

}  // namespace cordon::enforcer::vm
