#include "compiler/check/block_lines.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/layer.h"
#include "compiler/policy/network_path.h"
#include "support/text.h"

namespace cordon::check {
namespace {

constexpr std::array<std::string_view, 7> kMethods = {"GET",   "HEAD",   "POST",   "PUT",
                                                      "PATCH", "DELETE", "OPTIONS"};

// Why no request can match `glob`, or why it would not match what it seems to.
std::string_view WhyNoRequestMatches(llvm::StringRef glob) {
  if (glob.contains("//")) return "requests are matched with repeated slashes merged";
  for (const llvm::StringRef segment : llvm::split(glob, '/')) {
    for (size_t at = 0; at < segment.size() && segment != "**"; ++at) {
      const llvm::StringRef rest = segment.drop_front(at);
      if (StartsWith(rest, "\\")) ++at;
      if (StartsWith(rest, "**")) return "'**' stands for whole segments, as in '/a/**/b'";
      if (StartsWith(rest, "[") ||
          (StartsWith(rest, "{") && !EndsWith(segment.take_front(at), "$"))) {
        return "'*' and '**' are the only wildcards; a backslash makes '[' or '{' literal";
      }
      if (StartsWith(rest, "%") &&
          (rest.size() < 3 || !llvm::all_of(rest.substr(1, 2), llvm::isHexDigit))) {
        return "'%' starts an escape such as '%20'";
      }
    }
  }
  return {};
}

std::optional<std::string> CheckRequestPath(const ast::String& string, const Scope& scope) {
  const std::optional<Expansion> path = scope.Expand(string);
  if (!path) return std::nullopt;
  const llvm::StringRef text = path->text;
  std::string_view why;
  if (!StartsWith(text, "/") && !(path->pending && StartsWith(text, "${"))) {
    why = "a request's path starts with '/'";
  } else if (text.find_first_of("?# \t\n") != llvm::StringRef::npos) {
    why = "a request's path has no query, fragment or space";
  } else if (llvm::any_of(llvm::split(text, '/'),
                          [](llvm::StringRef name) { return name == "." || name == ".."; })) {
    why = "requests are matched without '.' and '..'";
  } else if (const std::string_view unmatchable = WhyNoRequestMatches(path->glob);
             !unmatchable.empty()) {
    why = unmatchable;
  } else {
    return path->glob;
  }
  scope.diags.Report(string.span, Diag::kBadPath, {Quoted(text), why});
  return std::nullopt;
}

// What `allow`, `ask` or `deny` before a line and `quiet` after it say.
std::pair<Action, bool> CheckLineAction(const ast::Statement& line, const Scope& scope) {
  Action action = Action::kAllow;
  if (line.Option("ask") != nullptr) action = Action::kAsk;
  if (line.Option("deny") != nullptr) action = Action::kDeny;
  const ast::Statement* const quiet = line.Option("quiet");
  if (quiet != nullptr && action != Action::kDeny) {
    scope.diags.Report(quiet->verb.span, Diag::kMisplacedOption,
                       {"'quiet'", Quoted(ActionName(action))});
  }
  return {action, quiet != nullptr};
}

// `hosts` is how many copies of the line the policy will hold.
void CheckRequestLine(const ast::Statement& line, size_t hosts, const Scope& scope,
                      std::vector<HttpRule>& rules) {
  const auto [action, quiet] = CheckLineAction(line, scope);
  std::vector<ast::Word> methods = line.words;
  methods.insert(methods.begin(), line.verb);
  std::erase_if(methods, [&](const ast::Word& word) { return !CheckMethod(word, scope.diags); });
  for (const ast::String& string : line.strings) {
    const std::optional<std::string> path = CheckRequestPath(string, scope);
    if (!path) continue;
    const size_t copies = methods.size() * hosts;
    if (!scope.Spend(copies * (sizeof(HttpRule) + path->size()), string.span)) return;
    for (const ast::Word& method : methods) {
      rules.push_back({action, method.text, *path, scope.OriginOf(string.span), quiet});
    }
  }
}

// Requests are matched without the ".git", so "/a.git" and "/a" are one repository.
std::optional<std::string> CheckRepository(const ast::String& string, const Scope& scope) {
  const std::optional<std::string> path = CheckRequestPath(string, scope);
  if (!path) return std::nullopt;
  llvm::StringRef glob = llvm::StringRef(*path).rtrim('/');
  glob.consume_back("/.git");
  glob.consume_back(".git");
  if (glob.empty()) return "/";
  if (LenientRequestPath(glob).size() == glob.size() && !glob.lower().ends_with(".git")) {
    return glob.str();
  }
  if (StartsWith(glob, "${")) return glob.str();
  scope.diags.Report(string.span, Diag::kBadPath,
                     {Quoted(*path), "servers differ on which repository this is"});
  return std::nullopt;
}

std::optional<std::string> CheckName(Operation::Kind kind, const ast::String& string,
                                     const Scope& scope) {
  const std::optional<Expansion> name = scope.Expand(string);
  if (!name) return std::nullopt;
  const std::string_view why = name->pending ? "" : WhyNoSuchName(kind, name->glob);
  if (why.empty()) return name->glob;
  scope.diags.Report(string.span, Diag::kBadValue,
                     {kind == Operation::Kind::kTool ? "tool" : "ref", Quoted(name->text), why});
  return std::nullopt;
}

struct Checked {
  std::string glob;
  ast::Span span;
};

// The valid ones among the strings of `list`, or `fallback` if there is no list.
std::vector<Checked> CheckEach(const ast::Statement* list, std::string fallback,
                               const auto& check) {
  if (list == nullptr) return {{std::move(fallback)}};
  std::vector<Checked> valid;
  for (const ast::String& string : list->strings) {
    if (std::optional<std::string> glob = check(string)) valid.push_back({*glob, string.span});
  }
  return valid;
}

void CheckOperationLine(const ast::Statement& line, size_t hosts, const Scope& scope,
                        std::vector<OperationRule>& rules) {
  using enum Operation::Kind;
  const Operation::Kind kind = *OperationKindOf(line.verb.text);
  const auto [action, quiet] = CheckLineAction(line, scope);
  const bool name_first = kind == kDelete || kind == kTool;
  const ast::Statement* const second =
      line.Option(kind == kDelete ? "from" : (kind == kTool ? "at" : "to"));
  if (kind == kPush && second == nullptr && action == Action::kAllow) {
    scope.diags.Report(line.verb.span, Diag::kMissingRefs);
  }
  const std::vector<Checked> paths =
      CheckEach(name_first ? second : &line, "/**", [&](const ast::String& string) {
        return kind == kTool ? CheckRequestPath(string, scope) : CheckRepository(string, scope);
      });
  const std::vector<Checked> names =
      CheckEach(name_first ? &line : second, kind == kPush ? "refs/**" : "",
                [&](const ast::String& string) { return CheckName(kind, string, scope); });
  for (const Checked& path : paths) {
    for (const Checked& name : names) {
      const ast::Span& span = name_first ? name.span : path.span;
      const size_t bytes = sizeof(OperationRule) + path.glob.size() + name.glob.size();
      if (!scope.Spend(hosts * bytes, span)) return;
      rules.push_back({action, kind, path.glob, name.glob, scope.OriginOf(span), quiet});
    }
  }
}

}  // namespace

bool CheckMethod(const ast::Word& method, Diagnostics& diags) {
  if (std::ranges::count(kMethods, method.text) > 0) return true;
  diags.Report(method.span, Diag::kUnknownMethod, {Quoted(method.text)})
      .Suggest(method.text, kMethods, "expected " + QuotedChoices(kMethods));
  return false;
}

std::optional<Operation::Kind> OperationKindOf(std::string_view verb) {
  using enum Operation::Kind;
  for (const Operation::Kind kind : {kFetch, kPush, kDelete, kTool}) {
    if (OperationName(kind) == verb) return kind;
  }
  return std::nullopt;
}

std::string_view WhyNoSuchName(Operation::Kind kind, llvm::StringRef glob) {
  if (glob.empty()) return "it cannot be empty";
  if (glob.find_first_of("?[{") != llvm::StringRef::npos) return "'*' is the only wildcard";
  const auto is_barred = [](char c) {
    return static_cast<uint8_t>(c) <= ' ' || llvm::StringRef("~^\\\x7f").contains(c);
  };
  if (llvm::any_of(glob, is_barred)) return "it has a space, '~', '^', '\\' or a control character";
  if (kind == Operation::Kind::kTool) {
    return glob.contains("**") ? "one '*' matches any part of a name" : "";
  }
  if (!StartsWith(glob, "refs/")) return "write it in full, as in 'refs/heads/main'";
  if (glob.contains(':') || glob.contains("..")) return "git takes no ref with ':' or '..'";
  for (const llvm::StringRef part : llvm::split(glob, '/')) {
    if (part.empty()) return "it has an empty part; write 'refs/heads/a/**' for all below 'a'";
    if (part != "**" && part.contains("**")) {
      return "'**' stands for whole parts, as in 'refs/heads/a/**'";
    }
  }
  return {};
}

void CheckBlock(const ast::Statement& rule, const Scope& scope, HostRule& host) {
  host.http.emplace();
  for (const ast::Statement& line : rule.body) {
    if (OperationKindOf(line.verb.text)) {
      CheckOperationLine(line, rule.strings.size(), scope, host.operations);
    } else {
      CheckRequestLine(line, rule.strings.size(), scope, *host.http);
    }
  }
}

void CheckMcpSection(const ast::Statement& section, const Scope& scope, Layer& layer) {
  if (!layer.mcp) layer.mcp = {.origin = scope.OriginOf(section.verb.span)};
  for (const ast::Statement& line : section.body) {
    CheckOperationLine(line, 1, scope, layer.mcp->tools);
  }
}

}  // namespace cordon::check
