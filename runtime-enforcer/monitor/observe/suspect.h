// A guest cannot see the host's files, so it cannot tell a path that is not mounted from one that
// is nowhere, nor say which rule would allow it. It passes on what may be refused, for the host to
// judge.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/observe/path_calls.h"

namespace cordon::enforcer {

struct SuspectAccess {
  std::string path;  // Absolute and normalised.
  std::string written;
  Intent intent = Intent::kLook;
  std::string syscall;
  std::string program;
  std::optional<int64_t> pid;
  std::string needed_by;
  mode_t type = 0;  // As LiveView::TypeOf gives them.
  mode_t parent_type = 0;
  std::vector<std::string> arguments;
  std::string endpoint;  // Only for a connection to an IP address, which has no path.
  int64_t call = 0;
};

}  // namespace cordon::enforcer
