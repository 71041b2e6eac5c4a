// The parser says which keywords fit, so they cannot drift from the grammar.
#include "compiler/lsp/completion.h"

#include <algorithm>
#include <set>

#include "compiler/check/load.h"
#include "compiler/lsp/cursor.h"
#include "compiler/lsp/definition.h"
#include "compiler/lsp/glossary.h"
#include "compiler/policy/kernel_abi.h"
#include "compiler/syntax/parse.h"

namespace cordon::lsp {
namespace {

class List {
 public:
  void Add(std::string_view label, Completion::Kind kind, std::string_view detail = {}) {
    if (seen_.emplace(label).second) {
      items_.push_back({std::string(label), kind, std::string(detail)});
    }
  }

  void AddAll(std::span<const std::string_view> labels,
              Completion::Kind kind = Completion::Kind::kConstant) {
    for (const std::string_view label : labels) Add(label, kind);
  }

  std::vector<Completion> Take() { return std::move(items_); }

 private:
  std::vector<Completion> items_;
  std::set<std::string> seen_;
};

void AddSyscalls(const Cursor& cursor, List& list) {
  for (const std::string_view name : SyscallNames()) {
    if (std::ranges::any_of(kArchs,
                            [&](Arch arch) { return SyscallNumber(arch, name).has_value(); })) {
      list.Add(name, Completion::Kind::kFunction, Gloss("syscall", name));
    }
  }
  if (cursor.Block() == "test") return;
  for (const std::string_view name : SyscallGroupNames()) {
    list.Add("@" + std::string(name), Completion::Kind::kModule, Gloss("group", name));
  }
}

void AddOperands(const Cursor& cursor, List& list) {
  const Words calls = cursor.Syscalls();
  const std::vector<SyscallArg> arguments =
      calls.empty() ? std::vector<SyscallArg>() : SyscallArgs(kHostArch, calls.front());
  const std::string_view last = cursor.statement.back();
  const bool in_list = cursor.statement.end()[-2] == "in";
  if (cursor.Block() == "syscalls" && !in_list &&
      (last == "if" || last == "and" || last == "or" || last == "not" || last == "(")) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      list.Add(arguments[i].name, Completion::Kind::kVariable, "arg" + std::to_string(i));
    }
    list.Add("not", Completion::Kind::kKeyword);
    if (last != "(") return;
  }
  // The constants of the argument that was named last come first.
  for (auto word = cursor.statement.rbegin(); word != cursor.statement.rend(); ++word) {
    const std::optional<unsigned> index = ArgumentIndex(arguments, *word);
    if (!index) continue;
    list.AddAll(ConstantsFor(kHostArch, calls.front(), *index).names);
    break;
  }
  list.AddAll(ConstantNames());
}

void AddNames(const Document& document, const Cursor& cursor, const FileReader& read, List& list) {
  const Role role = cursor.NameRole();
  switch (role) {
    case Role::kPolicy:
      for (const Declaration& policy : VisiblePolicies(document, read)) {
        // A policy cannot name itself in its own header.
        const auto own = std::ranges::find(cursor.statement, "policy");
        if (own != cursor.statement.end() && own[1] == policy.name) continue;
        list.Add(policy.name, Completion::Kind::kModule, policy.head);
      }
      return;
    case Role::kSyscall:
      return AddSyscalls(cursor, list);
    case Role::kOperand:
      return AddOperands(cursor, list);
    case Role::kErrno:
      return list.AddAll(ErrnoNames());
    case Role::kCapability:
      return list.AddAll(CapabilityNames());
    case Role::kLint:
      return list.AddAll(LintNames());
    default:
      for (const auto& [name, gloss] : Glosses(TopicOf(role)))
        list.Add(name, Completion::Kind::kConstant, gloss);
  }
}

}  // namespace

Completions Complete(const Document& document, size_t offset, const FileReader& read) {
  const Cursor cursor(document.text(), offset);
  List list;
  if (cursor.token && cursor.token->kind != Token::Kind::kWord &&
      cursor.token->kind != Token::Kind::kGroup && cursor.token->text != "@") {
    const std::optional<std::string_view> name = ParamAt(document.text(), *cursor.token, offset);
    if (!name) return {};
    for (const Declaration& param : Params(document)) {
      list.Add(param.name, Completion::Kind::kVariable, param.head);
    }
    return {document.RangeOf(*name), list.Take()};
  }
  const Continuations next = WhatMayFollow(cursor.Start());
  for (const std::string_view keyword : next.keywords) {
    list.Add(keyword, Completion::Kind::kKeyword, KeywordGloss(cursor, keyword));
  }
  if (next.name) AddNames(document, cursor, read, list);
  return {cursor.token ? document.RangeOf(cursor.token->text) : document.RangeOf(offset, 0),
          list.Take()};
}

}  // namespace cordon::lsp
