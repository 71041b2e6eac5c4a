// The context of a cursor position. It comes from tokens alone, so it works in a file that is half
// written.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/syntax/lexer.h"

namespace cordon::lsp {

using Words = std::vector<std::string_view>;

// What a name would stand for at some place.
enum class Role {
  kNone,
  kPolicy,
  kIsolation,
  kTerminal,
  kLint,
  kComponent,
  kCapability,
  kSyscall,  // A syscall or a group.
  kErrno,
  kOperand,  // An argument or a constant.
  kMethod,
  kFileAudit,
  kAlertSubject,
  kVerdict,
};

struct Cursor {
  Cursor(std::string_view text, size_t offset);

  // The innermost block's first word, or "policy". Empty at the top of the file.
  std::string_view Block() const;

  // The headers of the open blocks and the statement so far, as text that parses up to the cursor.
  std::string Start() const;

  // Given that a name stands here.
  Role NameRole() const;

  // The calls that the statement names, with its groups expanded.
  Words Syscalls() const;

  std::optional<Token> token;  // The word, group, string or comment that the place is in or ends.
  std::vector<Words> blocks;   // The head of each block that is open, outermost first.
  Words statement;             // Up to `token`, or to the place.
};

// The part of a string token between the `${` before `offset` and the next `}`, quote or space.
std::optional<std::string_view> ParamAt(std::string_view text, const Token& string, size_t offset);

}  // namespace cordon::lsp
