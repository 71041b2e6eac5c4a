// One line on each word of the language, each syscall and each group.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/lsp/cursor.h"
#include "compiler/policy/kernel_abi.h"

namespace cordon::lsp {

// A topic is a heading in glossary.inc. Empty if there is no such entry.
std::string_view Gloss(std::string_view topic, std::string_view word);
std::vector<std::pair<std::string_view, std::string_view>> Glosses(std::string_view topic);

// The topic that lists every name of `role`, if one does.
std::string_view TopicOf(Role role);

std::string_view KeywordGloss(const Cursor& cursor, std::string_view keyword);

// Takes an argument's name, or arg0 to arg5.
std::optional<unsigned> ArgumentIndex(std::span<const SyscallArg> arguments, std::string_view word);

}  // namespace cordon::lsp
