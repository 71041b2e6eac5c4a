// A `test` block and `cordon explain` spell an attempt in the same way.
#include "compiler/check/test_block.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/conditions.h"
#include "compiler/check/layer.h"
#include "compiler/check/load.h"
#include "compiler/policy/network_evaluate.h"
#include "compiler/policy/runtime_evaluate.h"
#include "compiler/syntax/parse.h"
#include "compiler/syntax/string_literal.h"
#include "support/text.h"

namespace cordon {
namespace check {
namespace {

// In the order of Attempt::Kind, and then of PythonRule::Kind.
constexpr std::array<std::string_view, 9> kKinds = {
    "read", "write", "execute", "connect", "http", "syscall", "import", "builtin", "attribute"};

Attempt::Kind AttemptKindOf(std::string_view verb) {
  return std::min(static_cast<Attempt::Kind>(std::ranges::find(kKinds, verb) - kKinds.begin()),
                  Attempt::Kind::kPython);
}

Attempt PythonAttempt(const std::string& verb, const std::string& name) {
  return {.kind = Attempt::Kind::kPython,
          .text = verb + " " + Printable(name),
          .python_kind = *std::ranges::find(kPythonKinds, verb, PythonKindName),
          .python_name = name};
}

// Returns why `text` is not an endpoint, or nothing if it is one.
std::string_view SetEndpoint(llvm::StringRef text, uint16_t port, Attempt& attempt) {
  if (text.contains("://")) return "write it without a scheme, as in 'example.com:443'";
  if (!llvm::isASCII(text)) return "write an international name in its 'xn--' form";
  const std::optional<Endpoint> endpoint = Endpoint::Parse(text, port);
  if (!endpoint) return "expected one host and port, as in 'example.com:443' or '[::1]:80'";
  attempt.endpoint = endpoint->ToString();
  return {};
}

std::string_view SetUrl(llvm::StringRef text, Attempt& attempt) {
  const bool secure = text.consume_front_insensitive("https://");
  if (!secure && !text.consume_front_insensitive("http://")) {
    return "expected a URL, as in 'https://example.com/a'";
  }
  text = text.split('#').first;
  const llvm::StringRef host = text.take_front(text.find_first_of("/?"));
  text = text.drop_front(host.size());
  attempt.request_path = (StartsWith(text, "/") ? "" : "/") + text.str();
  return SetEndpoint(host, secure ? 443 : 80, attempt);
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
  const std::optional<Expansion> target = scope.Expand(string);
  if (!target) return std::nullopt;
  for (const ast::String::Part& part : string.parts) {
    if (to_run && part.kind == ast::String::Part::Kind::kParam &&
        !scope.params.at(part.text).param.value) {
      scope.diags.Report(part.span, Diag::kRequiredParam, {part.text});
    }
  }
  if (target->pending) return std::nullopt;
  attempt.text += '"' + Printable(target->text) + '"';
  std::string_view why;
  if (attempt.kind == Attempt::Kind::kConnect) why = SetEndpoint(target->text, 443, attempt);
  if (attempt.kind == Attempt::Kind::kHttp) why = SetUrl(target->text, attempt);
  if (why.empty()) return attempt;
  scope.diags.Report(string.span, Diag::kBadHost, {Quoted(target->text), why});
  return std::nullopt;
}

// An expectation that no policy could meet is a mistake.
void CheckOutcome(const ast::Statement& line, const Verdict& verdict, Diagnostics& diags) {
  const std::string& verb = line.body.front().verb.text;
  if (AttemptKindOf(verb) == Attempt::Kind::kSyscall) return;
  const bool may_ask =
      AttemptKindOf(verb) == Attempt::Kind::kConnect || AttemptKindOf(verb) == Attempt::Kind::kHttp;
  if (verdict.action != Action::kAllow && verdict.action != Action::kDeny &&
      !(may_ask && verdict.action == Action::kAsk)) {
    diags.Report(line.verb.span, Diag::kMisplacedOption, {Quoted(line.verb.text), Quoted(verb)});
  }
  for (const ast::Statement& option : line.options) {
    if (may_ask && option.verb.text == "quiet") continue;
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

}  // namespace

PolicyTest CheckTest(const ast::Statement& test, const Scope& scope, bool to_run) {
  PolicyTest result{.name = scope.Expand(test.strings.front()).value_or(Expansion()).text,
                    .origin = scope.OriginOf(test.verb.span)};
  if (test.body.empty()) scope.diags.Report(test.verb.span, Diag::kEmptyTest);
  for (const ast::Statement& line : test.body) {
    const Verdict verdict = CheckVerdict(line.verb, line, scope);
    const bool names_errno = line.Option("with") != nullptr;
    const ast::Statement& probe = line.body.front();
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
    for (const ast::String& string : probe.strings) {
      if (std::optional<Attempt> attempt = CheckAttemptTarget(probe, string, scope, to_run)) {
        result.expectations.push_back(
            {std::move(*attempt), verdict, false, scope.OriginOf(string.span)});
      }
    }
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
