// The POSIX shell script with which a target starts its runtime.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "compiler/targets/view.h"

namespace cordon {

// Quotes any text as one shell word.
std::string ShellWord(std::string_view text);
std::string ShellWords(std::span<const std::string> words);

// A string in double quotes, with octal escapes, for awk or protobuf's text format.
std::string OctalQuoted(std::string_view bytes);

// "#!/bin/sh", `purpose` as a comment, `set -eu`, `$here` (the script's folder) and `die MESSAGE`,
// which exits with 125.
std::string ScriptStart(std::string_view purpose, std::span<const EnvRule> passed = {});

// The script's own variables are in lower case, and may clash with one that is `passed` to
// ScriptStart. These functions recover the caller's value: as one shell word, or by restoring each
// such variable.
std::string PassedValue(const EnvRule& rule);
std::string RestorePassed(std::span<const EnvRule> passed);

// Makes the private folder `$work`. When the script exits or is signalled, it runs `cleanup` and
// removes the folder. That happens after the workload has run, so RuntimeOutOfReach must come
// first.
std::string WorkFolder(std::string_view cleanup);

// Runs `command`, which is shell text, and exits with its status, or with 124 at the policy's time
// limit. It then kills the command's own process; WorkFolder's `cleanup` must end what outlives
// that.
std::string RunWithin(const Limits& limits, std::string_view command);

}  // namespace cordon
