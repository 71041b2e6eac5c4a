// A `test` block and `cordon explain` spell an attempt in the same way.
#include "compiler/check/test_block.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/block_lines.h"
#include "compiler/check/conditions.h"
#include "compiler/check/layer.h"
#include "compiler/check/load.h"
#include "compiler/check/network_attempt.h"
#include "compiler/policy/runtime_evaluate.h"
#include "compiler/syntax/parse.h"
#include "compiler/syntax/string_literal.h"
#include "support/text.h"

namespace cordon {
namespace check {
namespace {

constexpr std::array<std::string_view, 13> kKinds = {
    "read",   "write", "execute", "connect", "http",    "fetch",    "push",
    "delete", "tool",  "syscall", "import",  "builtin", "attribute"};

Attempt::Kind AttemptKindOf(std::string_view verb) {
  if (OperationKindOf(verb)) return Attempt::Kind::kOperation;
  if (verb == "syscall") return Attempt::Kind::kSyscall;
  // The first five are in the order of Attempt::Kind.
  const auto index = std::ranges::find(kKinds, verb) - kKinds.begin();
  return index > static_cast<int>(Attempt::Kind::kHttp) ? Attempt::Kind::kPython
                                                        : static_cast<Attempt::Kind>(index);
}

bool IsCircumstance(std::string_view word) {
  return word == "after" || word == "upload" || word == "rate";
}

Attempt PythonAttempt(const std::string& verb, const std::string& name) {
  return {.kind = Attempt::Kind::kPython,
          .text = verb + " " + Printable(name),
          .python_kind = *std::ranges::find(kPythonKinds, verb, PythonKindName),
          .python_name = name};
}

std::string ValueText(const ast::Expression& expression) {
  std::vector<std::string> parts;
  std::ranges::transform(expression.operands, std::back_inserter(parts), ValueText);
  return parts.empty() ? expression.word.text : llvm::join(parts, " " + expression.word.text + " ");
}

Attempt CheckCall(const ast::Statement& probe, Diagnostics& diags) {
  constexpr size_t kMaxArguments = 6;
  Attempt attempt{.kind = Attempt::Kind::kSyscall, .syscall = probe.words.front().text};
  CheckSyscallName(probe.words.front(), diags);
  std::vector<std::string> texts;
  for (const ast::Expression& argument : probe.expressions) {
    attempt.arguments.push_back(CheckConstant(argument, diags).value_or(Value()));
    texts.push_back(ValueText(argument));
  }
  if (texts.size() > kMaxArguments) {
    diags.Report(probe.expressions[kMaxArguments].word.span, Diag::kLimit,
                 {"too many arguments", std::to_string(kMaxArguments)});
  }
  attempt.text = "syscall " + attempt.syscall;
  if (!texts.empty()) attempt.text += "(" + llvm::join(texts, ", ") + ")";
  return attempt;
}

std::optional<Attempt> CheckAttemptTarget(const ast::Statement& probe, const ast::String& string,
                                          const Scope& scope, bool to_run) {
  Attempt attempt{AttemptKindOf(probe.verb.text), probe.verb.text + " "};
  if (attempt.kind == Attempt::Kind::kHttp) {
    attempt.method = probe.words.front().text;
    attempt.text += attempt.method + " ";
  }
  if (attempt.kind < Attempt::Kind::kConnect) {
    const std::optional<Path> path = scope.PathOf(string);
    if (!path) return std::nullopt;
    attempt.path = *path;
  }
  const std::optional<std::string> target = CheckTestString(string, scope, to_run);
  if (!target) return std::nullopt;
  attempt.text += '"' + Printable(*target) + '"';
  std::string_view why;
  if (attempt.kind == Attempt::Kind::kConnect) why = SetEndpoint(*target, 443, attempt);
  if (attempt.kind == Attempt::Kind::kHttp) why = SetUrl(*target, attempt);
  if (why.empty()) return attempt;
  scope.diags.Report(string.span, Diag::kBadHost, {Quoted(*target), why});
  return std::nullopt;
}

// An expectation that no policy could meet is a mistake.
void CheckOutcome(const ast::Statement& line, const Verdict& verdict, Diagnostics& diags) {
  const std::string& verb = line.body.front().verb.text;
  if (AttemptKindOf(verb) == Attempt::Kind::kSyscall) return;
  const bool may_ask = AttemptKindOf(verb) >= Attempt::Kind::kConnect &&
                       AttemptKindOf(verb) <= Attempt::Kind::kOperation;
  if (verdict.action != Action::kAllow && verdict.action != Action::kDeny &&
      !(may_ask && verdict.action == Action::kAsk)) {
    diags.Report(line.verb.span, Diag::kMisplacedOption, {Quoted(line.verb.text), Quoted(verb)});
  }
  for (const ast::Statement& option : line.options) {
    if ((may_ask && option.verb.text == "quiet") || IsCircumstance(option.verb.text)) continue;
    diags.Report(option.verb.span, Diag::kMisplacedOption,
                 {Quoted(option.verb.text), Quoted(verb)});
  }
}

llvm::Expected<Attempt> ParseCall(const std::string& call) {
  const auto plain = [](char c) {
    return llvm::isAlnum(c) || llvm::StringRef("_-(),|& ").contains(c);
  };
  const std::string form =
      Quoted(call) + " is not a call such as 'socket(AF_INET, SOCK_STREAM, 0)'";
  if (!std::ranges::all_of(call, plain)) return MakeError(form);
  const std::string text = "test \"\" { allow syscall " + call + " }\n";
  Diagnostics diags;
  const std::optional<ast::File> file = Parse(text, diags.AddFile("", text), diags);
  if (!file || diags.error_count() > 0) return MakeError(form);
  const ast::Statement& line = file->statements.front().body.front();
  if (!line.options.empty()) return MakeError(form);
  Attempt attempt = CheckCall(line.body.front(), diags);
  if (diags.error_count() > 0) return MakeError(diags.Sorted().front().message);
  return attempt;
}

// Puts the shell's words back into the form of a test's line, with each value in quotes.
llvm::Expected<Attempt> ParseAsTestLine(const std::string& verb,
                                        const std::vector<std::string>& words) {
  std::string line = verb;
  bool is_value = verb != "http" || llvm::StringRef(words.front()).contains("://");
  if (verb == "http" && is_value) line += " GET";
  for (const std::string& word : words) {
    line += ' ';
    if (!is_value) {
      if (!llvm::all_of(word, [](char c) { return llvm::isAlnum(c) || c == '.'; })) {
        return MakeError("cannot explain " + Quoted(word) + " here");
      }
      const bool is_method = &word == &words.front();
      line += is_method ? llvm::StringRef(word).upper() : word;
      is_value = is_method || word == "to" || word == "from" || word == "at" || word == "read";
      continue;
    }
    line += StringLiteral(word);
    is_value = false;
  }
  const std::string text = "test \"\" { allow " + line + " }\n";
  Diagnostics diags;
  const std::optional<ast::File> file = Parse(text, diags.AddFile("", text), diags);
  if (file && diags.error_count() == 0) {
    const PolicyTest test =
        CheckTest(file->statements.front(), {diags, "", std::make_shared<size_t>()}, true);
    if (diags.error_count() == 0) return test.expectations.front().attempt;
  }
  return MakeError("cannot explain " + Quoted(line) + ": " + diags.Sorted().front().message);
}

}  // namespace

PolicyTest CheckTest(const ast::Statement& test, const Scope& scope, bool to_run) {
  PolicyTest result{.name = scope.Expand(test.strings.front()).value_or(Expansion()).text,
                    .origin = scope.OriginOf(test.verb.span)};
  if (test.body.empty()) scope.diags.Report(test.verb.span, Diag::kEmptyTest);
  for (const ast::Statement& line : test.body) {
    const Verdict verdict = CheckVerdict(line.verb, line, scope);
    const bool names_errno = line.Option("with") != nullptr;
    const ast::Statement& probe = line.body.front();
    const size_t first = result.expectations.size();
    CheckOutcome(line, verdict, scope.diags);
    if (probe.verb.text == "http") CheckMethod(probe.words.front(), scope.diags);
    if (probe.verb.text == "syscall") {
      result.expectations.push_back(
          {CheckCall(probe, scope.diags), verdict, names_errno, scope.OriginOf(line.verb.span)});
    }
    if (AttemptKindOf(probe.verb.text) == Attempt::Kind::kPython) {
      for (const ast::Word& word : probe.words) {
        Attempt attempt = PythonAttempt(probe.verb.text, word.text);
        if (!CheckPythonName(attempt.python_kind, word, scope)) continue;
        result.expectations.push_back(
            {std::move(attempt), verdict, false, scope.OriginOf(word.span)});
      }
    }
    if (OperationKindOf(probe.verb.text)) {
      for (Expectation& each : CheckOperations(probe, scope, to_run)) {
        result.expectations.emplace_back(std::move(each)).verdict = verdict;
      }
    } else {
      for (const ast::String& string : probe.strings) {
        if (std::optional<Attempt> attempt = CheckAttemptTarget(probe, string, scope, to_run)) {
          result.expectations.push_back(
              {std::move(*attempt), verdict, false, scope.OriginOf(string.span)});
        }
      }
    }
    CheckCircumstances(line, scope, to_run, std::span(result.expectations).subspan(first));
  }
  return result;
}

}  // namespace check

llvm::Expected<Attempt> ParseAttempt(const std::string& verb,
                                     const std::vector<std::string>& words) {
  if (std::ranges::count(check::kKinds, verb) == 0) {
    return MakeError("cannot explain " + Quoted(verb) + "; expected " +
                     QuotedChoices(check::kKinds));
  }
  const bool on_network = verb == "connect" || verb == "http";
  if (check::OperationKindOf(verb) ||
      (on_network && std::ranges::any_of(words, check::IsCircumstance))) {
    return check::ParseAsTestLine(verb, words);
  }
  const std::string what = llvm::join(words, " ");
  Attempt attempt{check::AttemptKindOf(verb), verb + " \"" + Printable(what) + '"'};
  if (attempt.kind == Attempt::Kind::kSyscall) return check::ParseCall(what);
  std::string_view why;
  if (attempt.kind == Attempt::Kind::kPython) {
    attempt = check::PythonAttempt(verb, what);
    const bool may_have_dots = attempt.python_kind == PythonRule::Kind::kImport;
    if (!(may_have_dots ? llvm::all_of(llvm::split(what, '.'), IsIdentifier)
                        : IsIdentifier(what))) {
      why = "expected one name";
    }
  } else if (attempt.kind == Attempt::Kind::kHttp) {
    auto [method, url] = llvm::StringRef(what).split(' ');
    if (url.empty()) std::tie(method, url) = std::pair("GET", method);
    attempt.method = method.upper();
    attempt.text = "http " + Printable(attempt.method) + " \"" + Printable(url) + '"';
    why = llvm::all_of(method, llvm::isAlpha) ? check::SetUrl(url, attempt)
                                              : "expected a method and then a URL";
  } else if (words.size() != 1 || what.empty()) {
    why = "expected one path or host";
  } else if (attempt.kind == Attempt::Kind::kConnect) {
    why = check::SetEndpoint(what, 443, attempt);
  } else {
    attempt.path = check::SplitPath(what);
  }
  if (why.empty()) return attempt;
  return MakeError("cannot explain " + Quoted(what) + ": " + std::string(why));
}

}  // namespace cordon
