// Tells the user of work that was written to a place which ends with the run: the private home, or
// the folders above a project in a tmpfs. Names that start with a dot are caches and settings.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime-enforcer/monitor/service.h"
#include "runtime-enforcer/sandbox/host.h"
#include "support/unique_fd.h"

namespace cordon::enforcer {

// `frame` is where the sandbox holds the workload's view, or empty.
std::unique_ptr<Service> WatchForLostWork(const std::vector<MountStep>& steps, const Host& host,
                                          std::string frame = "");

// For a level without mounts, whose private home is this folder of the host.
std::unique_ptr<Service> WatchForLostWork(const std::string& home);

// An O_PATH handle of `frame` in a process's root.
UniqueFd OpenRootOf(pid_t process, const std::string& frame);

// The first few, quoted.
std::string NameSome(const std::vector<std::string>& paths);

}  // namespace cordon::enforcer
