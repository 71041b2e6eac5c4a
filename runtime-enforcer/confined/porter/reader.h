#pragma once

#include <string_view>

#include "support/unique_fd.h"

namespace cordon::enforcer::vm {

struct ReaderParts {
  UniqueFd monitor;
  UniqueFd listener;  // For the guest's first port. It may be the connection itself.
  // From the file server: one byte when the disk is full, and end of file if it died.
  UniqueFd notices;
  // Per stream: `r` to relay it, `t` for a terminal, `-` to leave it alone.
  std::string_view streams;
};

// Stands in for the workload on the host: relays its streams and signals, and passes the guest's
// other messages to the monitor. Returns once the guest has ended the run and its output is
// written. On an error it tells the monitor, and returns false.
bool ReadGuest(ReaderParts parts);

}  // namespace cordon::enforcer::vm
