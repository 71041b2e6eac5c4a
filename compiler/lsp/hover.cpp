#include "compiler/lsp/hover.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/lsp/cursor.h"
#include "compiler/lsp/definition.h"
#include "compiler/lsp/glossary.h"
#include "compiler/policy/kernel_abi.h"

namespace cordon::lsp {
namespace {

// The fence is longer than any in `text`, so a file's own words never become markup.
std::string Fenced(const std::string& text, std::string_view language = "") {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += fence;
  return fence + std::string(language) + "\n" + llvm::StringRef(text).rtrim().str() + "\n" + fence +
         "\n";
}

std::string Bits(const SyscallArg& argument) {
  return std::to_string(static_cast<int>(argument.width));
}

std::string DescribeSyscall(std::string_view name) {
  if (!std::ranges::binary_search(SyscallNames(), name)) return "";
  std::vector<std::string> numbers;
  std::vector<std::string> arguments;
  for (const Arch arch : kArchs) {
    const std::optional<uint32_t> number = SyscallNumber(arch, name);
    numbers.push_back((number ? std::to_string(*number) : "absent") + " on " +
                      std::string(ArchName(arch)));
    if (!number || !arguments.empty()) continue;
    for (const SyscallArg& argument : SyscallArgs(arch, name)) {
      arguments.push_back(std::string(argument.name) + ":" + Bits(argument));
    }
  }
  std::string text = Fenced(std::string(name) + "(" + llvm::join(arguments, ", ") + ")") +
                     std::string(Gloss("syscall", name)) +
                     "\n\nNumber: " + llvm::join(numbers, ", ") + ".";
  std::vector<std::string> groups;
  for (const std::string_view group : SyscallGroupNames()) {
    if (llvm::is_contained(SyscallGroup(group), name)) {
      groups.push_back("`@" + std::string(group) + "`");
    }
  }
  return groups.empty() ? text : text + " In " + llvm::join(groups, ", ") + ".";
}

std::string DescribeGroup(std::string_view name) {
  if (SyscallGroup(name).empty()) return "";
  return std::string(Gloss("group", name)) + "\n\n`" + llvm::join(SyscallGroup(name), "`, `") + "`";
}

std::string DescribeConstant(std::string_view name) {
  std::vector<std::string> values;
  for (const Arch arch : kArchs) {
    const std::optional<int64_t> value = ConstantValue(arch, name);
    if (!value) return "";
    values.push_back(
        std::to_string(*value) +
        (*value > 9 ? " (0x" + llvm::utohexstr(*value, /*LowerCase=*/true) + ")" : ""));
  }
  const std::string start = "`" + std::string(name) + "` is " + values.front();
  if (values.front() == values.back()) return start + ".";
  return start + " on " + std::string(ArchName(kArchs.front())) + " and " + values.back() + " on " +
         std::string(ArchName(kArchs.back())) + ".";
}

std::string DescribeArgument(const Cursor& cursor, std::string_view name) {
  for (const std::string_view call : cursor.Syscalls()) {
    const std::vector<SyscallArg> arguments = SyscallArgs(kHostArch, call);
    if (const std::optional<unsigned> index = ArgumentIndex(arguments, name)) {
      return "`" + std::string(arguments[*index].name) + "` is `arg" + std::to_string(*index) +
             "` of `" + std::string(call) + "`. The kernel reads " + Bits(arguments[*index]) +
             " bits of it.";
    }
  }
  return "";
}

std::string DescribeWord(const Cursor& cursor, std::string_view word) {
  const Role role = cursor.NameRole();
  if (role == Role::kSyscall) {
    return word.starts_with('@') ? DescribeGroup(word.substr(1)) : DescribeSyscall(word);
  }
  std::string text(Gloss(TopicOf(role), word));
  if (role == Role::kOperand) text = DescribeArgument(cursor, word);
  if (text.empty() && (role == Role::kOperand || role == Role::kErrno)) {
    text = DescribeConstant(word);
  }
  if (text.empty() && (role != Role::kCapability || cursor.statement.empty())) {
    text = KeywordGloss(cursor, word);
  }
  return text;
}

}  // namespace

std::optional<Hover> HoverAt(const Document& document, size_t offset, const FileReader& read) {
  const Cursor cursor(document.text(), offset);
  if (!cursor.token) return std::nullopt;
  std::string markdown;
  if (const std::optional<Declaration> found = FindDefinition(document, offset, read)) {
    if (!found->head.empty()) markdown = Fenced(found->head, "cordon");
    if (!found->comment.empty()) markdown += Fenced(found->comment);
  } else {
    markdown = DescribeWord(cursor, cursor.token->text);
  }
  if (markdown.empty()) return std::nullopt;
  return Hover{std::move(markdown), document.RangeOf(cursor.token->text)};
}

}  // namespace cordon::lsp
