// Whether a run had a path of the host mounted, by the mounts that its first line lists. It
// compares names, so it cannot see a hard link or a host mount that gives the file another name.
#pragma once

#include <string>
#include <vector>

#include "audit/journal/json_reader.h"

namespace cordon::audit {

struct Exposure {
  std::string host_path;  // The path that was asked about, or a part of it that was mounted.
  std::string seen_as;
  std::string access;  // The mount's kind; "read" under a `protect`.
  std::string rule;
  bool hidden = false;
};

// The absolute names of `path`: as written, and with this machine's symbolic links followed.
std::vector<std::string> HostNames(const std::string& path);

// `start` is a run's facts.
std::vector<Exposure> FindExposures(const JsonObject& start, const std::vector<std::string>& names);

}  // namespace cordon::audit
