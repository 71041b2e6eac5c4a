// The POSIX shell script with which a target starts its runtime.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/targets/view.h"

namespace cordon {

// One word for a shell, whatever it holds.
std::string ShellWord(std::string_view text);
std::string ShellWords(std::span<const std::string> words);

// "#!/bin/sh", `purpose` as a comment, `set -eu`, `$here` (the script's folder) and `die MESSAGE`,
// which exits with 125.
std::string ScriptStart(std::string_view purpose);

// Stops the launch on another architecture, where a profile that goes by names would still load,
// but lack calls and have wrong constants.
std::string OnlyOn(Arch arch);

// Stops the launch where the host would make a rule of `view` untrue: a source or a protected path
// is absent or of another kind, a symbolic link leads to or around a cover, or a runtime would
// create a mount point.
std::string HostChecks(const View& view);

// Stops the launch if the workload could rewrite the script's own folder for the next one, or an
// earlier one may have left a link that leads a mount elsewhere.
std::string ScriptOutOfReach(const View& view);

// Stops the launch if something is mounted beneath `folder`, which `origin` makes read-only.
std::string NoMountsBeneath(const std::string& folder, const Origin& origin);

// Makes the private folder `$work`. When the script exits or is told to, it runs `cleanup` and
// removes the folder. That is after the workload, so the folder, the `runtime` (shell text for a
// command's name) and the PATH of `cleanup` are kept out of its reach. Needs ScriptOutOfReach.
std::string WorkFolder(std::string_view runtime, std::string_view cleanup);

// Runs `command`, which is shell text, and exits as it does, or with 124 at the policy's time
// limit. It then kills the command's own process; WorkFolder's `cleanup` must end what outlives
// that.
std::string RunWithin(const Limits& limits, std::string_view command);

}  // namespace cordon
