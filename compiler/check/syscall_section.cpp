// The `syscalls` section: each statement becomes one rule for each call that it names.
#include <algorithm>
#include <unordered_set>

#include "compiler/check/conditions.h"
#include "compiler/check/layer.h"
#include "compiler/check/numbers.h"
#include "support/error.h"
#include "support/text.h"

namespace cordon::check {
namespace {

constexpr uint64_t kMaxErrno = 4095;

// Each constant of a condition counts, and the arguments that they are compared with do not.
size_t CountTerms(const ast::Expression& expression) {
  size_t count = expression.operands.empty() ? 1 : 0;
  for (const ast::Expression& operand : expression.operands) count += CountTerms(operand);
  return expression.kind == ast::Expression::Kind::kCompare ? count - 1 : count;
}

void CheckDefault(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  const Verdict verdict = CheckVerdict(rule.words.front(), rule, scope);
  layer.choices.push_back(
      {"'default'",
       rule.words.front().text + std::to_string(verdict.error) + (verdict.quiet ? "quiet" : ""),
       rule.verb.span, [verdict](Policy& policy, const Origin& origin) {
         policy.syscalls.fallback = {verdict, origin};
       }});
}

}  // namespace

Action ActionOf(const ast::Word& verb) {
  auto action = Action::kAllow;
  while (ActionName(action) != verb.text) {
    CORDON_CHECK(action != Action::kKill, "the grammar has no other action");
    action = static_cast<Action>(static_cast<int>(action) + 1);
  }
  return action;
}

Verdict CheckVerdict(const ast::Word& verb, const ast::Statement& rule, const Scope& scope) {
  Verdict verdict{ActionOf(verb)};
  if (verdict.action != Action::kDeny) {
    scope.CheckOptions(rule, {"if", "after", "upload", "rate"});
    return verdict;
  }
  scope.CheckOptions(rule, {"if", "with", "quiet", "after", "upload", "rate"});
  verdict.quiet = rule.Option("quiet") != nullptr;
  const ast::Statement* const with = rule.Option("with");
  if (with == nullptr) return verdict;
  const ast::Word& error = with->words.front();
  if (error.text.front() <= '9') {
    verdict.error = ParseCount(error, kMaxErrno, scope.diags).value_or(EPERM);
  } else if (const std::optional<uint16_t> number = ErrnoNumber(error.text)) {
    verdict.error = *number;
  } else {
    scope.diags.Report(error.span, Diag::kUnknownErrno, {Quoted(error.text)})
        .Suggest(error.text, ErrnoNames());
  }
  return verdict;
}

std::span<const std::string_view> CheckSyscallName(const ast::Word& name, Diagnostics& diags) {
  const std::string_view text = name.text;
  if (!text.starts_with('@')) {
    const std::span<const std::string_view> found = std::ranges::equal_range(SyscallNames(), text);
    if (!found.empty()) return found;
    Diagnostic& diagnostic = diags.Report(name.span, Diag::kUnknownSyscall, {Quoted(text)});
    const std::string group = "@" + name.text;
    const std::string_view as_group = group;
    diagnostic.Suggest(text, SyscallGroup(text).empty() ? SyscallNames() : std::span(&as_group, 1));
    return {};
  }
  const std::span<const std::string_view> members = SyscallGroup(text.substr(1));
  if (members.empty()) {
    std::vector<std::string> groups;
    for (const std::string_view group : SyscallGroupNames())
      groups.push_back('@' + std::string(group));
    diags.Report(name.span, Diag::kUnknownGroup, {Quoted(text)})
        .Suggest(text, std::vector<std::string_view>(groups.begin(), groups.end()),
                 "expected " + Listed(groups, "or"));
  }
  return members;
}

void CheckSyscallRule(const ast::Statement& rule, const Scope& scope, Layer& layer,
                      size_t& budget) {
  if (rule.verb.text == "default") return CheckDefault(rule, scope, layer);
  if (budget == 0) return;
  const size_t errors_before = scope.diags.error_count();
  const Verdict verdict = CheckVerdict(rule.verb, rule, scope);
  const bool verdict_known = scope.diags.error_count() == errors_before;

  std::vector<std::string_view> syscalls;
  std::vector<const ast::Word*> words;
  std::unordered_set<std::string_view> seen;
  for (const ast::Word& word : rule.words) {
    for (const std::string_view syscall : CheckSyscallName(word, scope.diags)) {
      if (!seen.insert(syscall).second) continue;
      syscalls.push_back(syscall);
      words.push_back(&word);
    }
  }

  const ast::Statement* const guard = rule.Option("if");
  const size_t cost =
      syscalls.size() * (guard == nullptr ? 1 : CountTerms(guard->expressions.front()));
  budget -= std::min(cost, budget);
  if (budget == 0) {
    scope.diags.Report(rule.verb.span, Diag::kLimit,
                       {"too many syscall rules", std::to_string(kMaxSyscallRules) +
                                                      ", counting each constant of a condition"});
    return;
  }
  std::shared_ptr<const Condition> condition;
  if (guard != nullptr) {
    std::optional<Condition> checked =
        CheckCondition(guard->expressions.front(), syscalls, scope.diags);
    if (!checked) return;
    condition = std::make_shared<const Condition>(std::move(*checked));
  }
  for (size_t i = 0; verdict_known && i < syscalls.size(); ++i) {
    layer.syscalls.push_back(
        {std::string(syscalls[i]), verdict, condition, scope.OriginOf(words[i]->span)});
  }
}

}  // namespace cordon::check
