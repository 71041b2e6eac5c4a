#include "compiler/check/test_block.h"

#include <utility>

#include "compiler/check/conditions.h"
#include "compiler/check/host_pattern.h"
#include "compiler/check/layer.h"
#include "support/text.h"

namespace cordon::check {
namespace {

void CheckProbe(const ast::Statement& probe, const Scope& scope) {
  constexpr size_t kMaxArguments = 6;
  const std::string& kind = probe.verb.text;
  if (kind == "syscall") CheckSyscallName(probe.words.front(), scope.diags);
  if (kind == "http") CheckMethod(probe.words.front(), scope.diags);
  for (const ast::Expression& argument : probe.expressions) CheckConstant(argument, scope.diags);
  if (probe.expressions.size() > kMaxArguments) {
    scope.diags.Report(probe.expressions[kMaxArguments].word.span, Diag::kLimit,
                       {"too many arguments", std::to_string(kMaxArguments)});
  }
  for (const ast::String& string : probe.strings) {
    if (kind == "connect") {
      CheckHost(string, scope);
    } else if (kind == "http") {
      scope.Expand(string);
    } else {
      scope.PathOf(string);
    }
  }
}

}  // namespace

void CheckTests(const SourceSet& sources, const Scope& scope, bool warn) {
  for (const ast::Statement& test : sources.files().front().syntax.statements) {
    if (test.verb.text != "test") continue;
    if (std::exchange(warn, false)) scope.diags.Report(test.verb.span, Diag::kTestsNotRun);
    if (const ast::Statement* const subject = test.Option("for")) {
      sources.Find(subject->words.front(), 0);
    }
    for (const ast::Statement& expectation : test.body) {
      CheckVerdict(expectation.verb, expectation, scope);
      CheckProbe(expectation.body.front(), scope);
    }
  }
}

}  // namespace cordon::check
