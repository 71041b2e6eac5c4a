// What --help prints. It is ours rather than CLI11's, whose layout changes between its versions.
#pragma once

#include <string>
#include <string_view>

#include "cli/command_tree.h"

namespace cordon::cli {

// `words` is the whole command, as in "cordon audit query".
std::string HelpText(const CommandTree& command, const std::string& words);

// A command line that shows the usual use of that command.
std::string_view ExampleOf(std::string_view words);

}  // namespace cordon::cli
