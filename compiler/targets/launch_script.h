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

// A string in double quotes, with octal escapes, for awk or protobuf's text format.
std::string OctalQuoted(std::string_view bytes);

// "#!/bin/sh", `purpose` as a comment, `set -eu`, `$here` (the script's folder) and `die MESSAGE`,
// which exits with 125.
std::string ScriptStart(std::string_view purpose, std::span<const EnvRule> passed = {});

// The script's own variables are in lower case, and one may be among those `passed` to ScriptStart.
// These give the caller's value: as one word, or back to each such variable.
std::string PassedValue(const EnvRule& rule);
std::string RestorePassed(std::span<const EnvRule> passed);

// Makes the private folder `$work`. When the script exits or is told to, it runs `cleanup` and
// removes the folder. That is after the workload, so this needs RuntimeOutOfReach before it.
std::string WorkFolder(std::string_view cleanup);

// Runs `command`, which is shell text, and exits as it does, or with 124 at the policy's time
// limit. It then kills the command's own process; WorkFolder's `cleanup` must end what outlives
// that.
std::string RunWithin(const Limits& limits, std::string_view command);

}  // namespace cordon
