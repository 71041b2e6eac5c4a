#include "compiler/lsp/cursor.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/policy/kernel_abi.h"

namespace cordon::lsp {
namespace {

using Kind = Token::Kind;

bool Among(std::string_view word, std::initializer_list<std::string_view> words) {
  return llvm::is_contained(words, word);
}

// Whether the end of a line ends `statement`.
bool EndsAtNewline(const Words& statement, bool at_top, int parentheses) {
  if (statement.empty()) return true;
  if (at_top && Among(statement.front(), {"main", "policy", "test"})) return false;
  return parentheses <= 0 && !Among(statement.back(), {",", "and", "or"});
}

// The word before the list that `statement` ends in.
std::string_view ListHead(const Words& statement) {
  size_t count = statement.size();
  while (count >= 2 && statement[count - 1] == ",") count -= 2;
  return count == 0 ? std::string_view() : statement[count - 1];
}

}  // namespace

Cursor::Cursor(std::string_view text, size_t offset) {
  int parentheses = 0;
  Words finished;  // A brace may stand on the line after its section's name.
  for (const Token& next : Lex(text)) {
    const size_t begin = next.text.data() - text.data();
    const bool is_text = next.kind != Kind::kSign && next.kind != Kind::kNewline &&
                         next.kind != Kind::kTrailingComma;
    if (is_text && begin <= offset && offset <= begin + next.text.size()) token = next;
    if (token || begin >= offset) break;
    if (next.kind == Kind::kComment) continue;
    parentheses += int{next.text == "("} - int{next.text == ")"};
    if (next.text == "{") blocks.push_back(statement.empty() ? finished : statement);
    if (next.text == "}" && !blocks.empty()) blocks.pop_back();
    if (Among(next.text, {"{", "}", ";"}) ||
        (next.kind == Kind::kNewline && EndsAtNewline(statement, blocks.empty(), parentheses))) {
      if (!statement.empty()) finished = std::exchange(statement, {});
      parentheses = 0;
    } else if (next.kind != Kind::kNewline) {
      // A trailing comma after a string does not continue the list into the next statement.
      const bool after_value = !statement.empty() && statement.back().starts_with('"');
      if (next.kind != Kind::kTrailingComma || !after_value) statement.push_back(next.text);
    }
  }
}

std::string_view Cursor::Block() const {
  if (blocks.empty() || blocks.back().empty()) return {};
  return blocks.back().front() == "main" ? "policy" : blocks.back().front();
}

std::string Cursor::Start() const {
  std::string start;
  for (const Words& head : blocks) start += llvm::join(head, " ") + " { ";
  return start + llvm::join(statement, " ");
}

Role Cursor::NameRole() const {
  const std::string_view block = Block();
  const std::string_view head = ListHead(statement);
  if (blocks.size() == 3) return Role::kMethod;
  if (statement.empty()) return Role::kNone;
  if (blocks.empty())
    return Among(head, {"extends", "within", "for"}) ? Role::kPolicy : Role::kNone;
  if (block == "policy" && head == "isolation") return Role::kIsolation;
  if (block == "policy" && head == "terminal") return Role::kTerminal;
  if (block == "policy" && head == "waive") return Role::kLint;
  if (block == "policy" && head == "minimum") return Role::kComponent;
  if (block == "capabilities") return Role::kCapability;
  if (block == "audit" && head == "files") return Role::kFileAudit;
  if (block == "audit" && head == "on") return Role::kAlertSubject;
  if (block == "audit" && head == "verdict") return Role::kVerdict;
  if (block != "syscalls" && block != "test") return Role::kNone;
  if (statement.back() == "with") return Role::kErrno;
  if (llvm::is_contained(llvm::drop_begin(statement), block == "test" ? "(" : "if"))
    return Role::kOperand;
  if (block == "test" && head == "http") return Role::kMethod;
  const bool in_list = statement.size() == 1 || statement.back() == ",";
  const bool is_call = block == "test" ? head == "syscall" : in_list && head != "default";
  return is_call ? Role::kSyscall : Role::kNone;
}

Words Cursor::Syscalls() const {
  Words calls;
  for (size_t i = 1; i < statement.size() && !Among(statement[i], {"if", "("}); ++i) {
    if (statement[i].starts_with('@')) {
      std::ranges::copy(SyscallGroup(statement[i].substr(1)), std::back_inserter(calls));
    } else if (std::ranges::binary_search(SyscallNames(), statement[i])) {
      calls.push_back(statement[i]);
    }
  }
  return calls;
}

std::optional<std::string_view> ParamAt(std::string_view text, const Token& string, size_t offset) {
  if (string.kind != Kind::kString && string.kind != Kind::kOpenString) return std::nullopt;
  const size_t at = offset - (string.text.data() - text.data());
  const size_t open = string.text.rfind("${", at);
  if (open == std::string_view::npos || string.text[open - 1] == '\\') return std::nullopt;
  const size_t end = std::min(string.text.find_first_of("}\"/ ", open), string.text.size());
  if (at > end) return std::nullopt;
  return string.text.substr(open + 2, end - open - 2);
}

}  // namespace cordon::lsp
