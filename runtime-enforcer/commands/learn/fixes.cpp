#include "runtime-enforcer/commands/learn/fixes.h"

#include <algorithm>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "compiler/check/load.h"
#include "compiler/format/add_rule.h"
#include "compiler/format/format.h"
#include "compiler/report/test_report.h"
#include "compiler/syntax/lexer.h"
#include "compiler/syntax/source_text.h"
#include "runtime-enforcer/levels/level_guards.h"
#include "runtime-enforcer/run/failure_notes.h"
#include "support/files.h"
#include "support/text.h"

namespace cordon::learn {
namespace {

constexpr size_t kMaxFixes = 50;
constexpr const char* kByteOrderMark = "\xef\xbb\xbf";

// Only a network rule has a block, which holds one request.
bool IsOneRule(const PolicyFix& fix) {
  int depth = 0;
  for (const Token& token : Lex(fix.rule)) {
    if (token.kind > Token::Kind::kSign || token.text == ";") return false;
    if (token.text == "{" && (++depth > 1 || fix.section != "network")) return false;
    if (token.text == "}" && --depth < 0) return false;
  }
  return depth == 0;
}

std::optional<PolicyFix> FixOf(const Try& attempt) {
  llvm::StringRef text = attempt.fix;
  PolicyFix fix;
  if (text.consume_front("to allow it, add to ")) {
    const auto [section, rule] = text.split(" { }: ");
    fix = {section.str(), rule.str()};
  } else if (text.consume_front("to allow it: network { ")) {
    fix = {"network", text.rsplit(" }").first.str()};
  }
  const char* const expected = attempt.kind == "file"      ? "mounts"
                               : attempt.kind == "syscall" ? "syscalls"
                               : attempt.kind == "tool"    ? "mcp"
                               : attempt.kind == "python"  ? "python"
                                                           : "network";
  // A guest may word a syscall's fix as it likes.
  const bool names_call = attempt.kind != "syscall" || fix.rule == "allow @aio" ||
                          fix.rule == "allow @sandbox" || fix.rule == "allow " + attempt.target ||
                          fix.rule.starts_with("allow " + attempt.target + " if ");
  if (fix.section != expected || !names_call || !IsOneRule(fix) || LacksBranch(fix.rule))
    return std::nullopt;
  return fix;
}

std::string Attempted(const Try& attempt) {
  const std::string& deed = !attempt.access.empty()   ? attempt.access
                            : !attempt.method.empty() ? attempt.method
                                                      : attempt.kind;
  return Printable(deed + " " + attempt.target + attempt.path) +
         (attempt.program.empty() ? "" : " from " + Printable(attempt.program));
}

// `after` is the longer, and has the items of `before` in their order.
std::string FirstNew(const std::vector<std::string>& before,
                     const std::vector<std::string>& after) {
  return *std::ranges::mismatch(before, after).in2;
}

}  // namespace

llvm::Expected<Fixes> Fixes::Find(const Tries& tries, const std::string& path) {
  Fixes fixes;
  fixes.path_ = path;
  fixes.policy_ = tries.policy_name;
  CORDON_ASSIGN(fixes.bytes_, ReadFile(path, kMaxFormattedBytes));
  CORDON_ASSIGN(const Changed unchanged, fixes.Change({}));
  std::vector<const Try*> attempts;
  attempts.reserve(tries.refused.size() + tries.probed.size());
  for (const Try& attempt : tries.refused) attempts.push_back(&attempt);
  // A command that succeeded did not need what it probed for.
  for (const Try& attempt : tries.probed) {
    if (tries.failed && !attempt.fix.empty() && !enforcer::IsNeverTheCause(attempt.target))
      attempts.push_back(&attempt);
  }
  const std::string text = NormalizeText(fixes.bytes_);
  for (const Try* const attempt : attempts) {
    std::optional<PolicyFix> fix = FixOf(*attempt);
    if (fixes.offered_.size() + fixes.notes_.size() == kMaxFixes) {
      fixes.notes_.emplace_back("and more, which `cordon audit show` lists");
      break;
    }
    if (fix && (HasRule(text, fixes.policy_, fix->section, fix->rule) ||
                std::ranges::count(fixes.offered_, fix->rule, &PolicyFix::rule) > 0)) {
      continue;
    }
    std::string advice = attempt->fix.empty() ? attempt->advice : attempt->fix;
    if (fix) {
      std::vector<PolicyFix> all = fixes.offered_;
      all.push_back({fix->section, fix->rule, Attempted(*attempt)});
      const std::optional<Changed> changed = ToOptional(fixes.Change(all));
      if (changed && changed->failures.size() <= unchanged.failures.size()) {
        fixes.offered_ = std::move(all);
        continue;
      }
      advice = !changed
                   ? "the policy would not be valid with " + Quoted(fix->rule)
                   : "the policy's test " +
                         Quoted(FirstNew(unchanged.failures, changed->failures)) + " forbids it";
    }
    if (!attempt->verdict.empty())
      fixes.notes_.push_back(Attempted(*attempt) +
                             (advice.empty() ? "" : ": " + Printable(advice)));
  }
  return fixes;
}

llvm::Expected<Fixes::Changed> Fixes::Change(const std::vector<PolicyFix>& chosen) const {
  Changed changed{NormalizeText(bytes_)};
  for (const PolicyFix& fix : chosen) {
    std::optional<std::string> longer = AddRule(changed.text, policy_, fix.section, fix.rule);
    if (!longer) return MakeError(Quoted(path_) + " has no policy " + Quoted(policy_));
    changed.text = std::move(*longer);
  }
  const report::Operand file{
      .name = path_,
      .loaded =
          LoadPolicyText(path_, changed.text,
                         {.name = policy_, .keep_required_params = true, .with_tests = true})};
  if (file.loaded.has_errors) {
    return MakeError(Quoted(path_) + " has no valid policy " + Quoted(policy_) + ":\n" +
                     llvm::StringRef(file.loaded.diagnostics).rtrim().str());
  }
  for (const report::TestResult& test :
       report::RunTests(file, {.guards = enforcer::RefusingGuards}).tests)
    changed.failures.insert(changed.failures.end(), test.failures.size(), test.name);
  return changed;
}

llvm::Expected<std::string> Fixes::BytesWith(const std::vector<PolicyFix>& chosen) const {
  CORDON_ASSIGN(Changed changed, Change(chosen));
  std::string text = std::move(changed.text);
  const std::string before = NormalizeText(bytes_);
  if (FormatPolicy(path_, before).text == before)
    text = FormatPolicy(path_, text).text.value_or(text);
  if (const size_t end = bytes_.find_first_of("\r\n");
      end != std::string::npos && bytes_[end] == '\r')
    text = llvm::join(llvm::split(text, '\n'), "\r\n");
  return (bytes_.starts_with(kByteOrderMark) ? kByteOrderMark : "") + text;
}

}  // namespace cordon::learn
