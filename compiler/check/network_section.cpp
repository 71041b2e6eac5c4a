// The `network` section.
#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/host_pattern.h"
#include "compiler/check/layer.h"
#include "compiler/check/numbers.h"
#include "support/text.h"

namespace cordon::check {
namespace {

constexpr std::array<std::string_view, 7> kMethods = {"GET",   "HEAD",   "POST",   "PUT",
                                                      "PATCH", "DELETE", "OPTIONS"};
constexpr uint64_t kMaxPort = 65535;

constexpr std::array<std::string_view, 5> kFramingHeaders = {
    "host", "content-length", "transfer-encoding", "connection", "upgrade"};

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

std::vector<HttpRule> CheckHttpBlock(const ast::Statement& rule, const Scope& scope) {
  std::vector<HttpRule> rules;
  for (const ast::Statement& line : rule.body) {
    const bool has_action = !line.options.empty() && line.options[0].verb.text != "quiet";
    const Action action = has_action ? ActionOf(line.options[0].verb) : Action::kAllow;
    const ast::Statement* const quiet = line.Option("quiet");
    if (quiet != nullptr && action != Action::kDeny) {
      scope.diags.Report(quiet->verb.span, Diag::kMisplacedOption,
                         {"'quiet'", Quoted(ActionName(action))});
    }
    std::vector<ast::Word> methods = line.words;
    methods.insert(methods.begin(), line.verb);
    std::erase_if(methods, [&](const ast::Word& word) { return !CheckMethod(word, scope.diags); });
    for (const ast::String& string : line.strings) {
      const std::optional<std::string> path = CheckRequestPath(string, scope);
      if (!path) continue;
      const size_t copies = methods.size() * rule.strings.size();
      if (!scope.Spend(copies * (sizeof(HttpRule) + path->size()), string.span)) return rules;
      for (const ast::Word& method : methods) {
        rules.push_back(
            {action, method.text, *path, scope.OriginOf(string.span), quiet != nullptr});
      }
    }
  }
  return rules;
}

void CheckHostRule(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  HostRule host{.action = ActionOf(rule.verb),
                .allow_private = rule.Option("private") != nullptr,
                .quiet = rule.Option("quiet") != nullptr};
  if (rule.has_body) host.http = CheckHttpBlock(rule, scope);
  scope.CheckOptions(rule, {host.action == Action::kDeny ? "quiet" : "private"});
  if (host.action == Action::kDeny && rule.has_body) {
    scope.diags.Report(rule.verb.span, Diag::kMisplacedOption, {"an HTTP block", "'deny'"})
        .Hint("write 'deny METHOD \"PATH\"' in the block of an 'allow'");
  }
  for (const ast::String& string : rule.strings) {
    const std::optional<HostPattern> pattern = CheckHost(string, scope);
    if (!pattern) continue;
    host.pattern = *pattern;
    host.origin = scope.OriginOf(string.span);
    layer.network.hosts.push_back(host);
  }
}

void CheckSecret(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  const ast::Word& name = rule.words.front();
  scope.CheckVariable(name, "a secret");
  SecretRule secret{.name = name.text, .origin = scope.OriginOf(name.span)};
  for (const ast::String& string : rule.Option("for")->strings) {
    if (const auto host = CheckHost(string, scope)) secret.hosts.push_back(*host);
  }
  if (const ast::Statement* const option = rule.Option("header")) {
    const auto valid = [](char c) { return llvm::isAlnum(c) || c == '-' || c == '_'; };
    const std::optional<Expansion> header = scope.Expand(option->strings.front());
    if (!header) return;
    secret.header = header->text;
    if (!header->pending && (secret.header.empty() || !std::ranges::all_of(secret.header, valid))) {
      scope.diags.Report(option->strings.front().span, Diag::kBadHeader, {Quoted(secret.header)});
    } else if (llvm::is_contained(kFramingHeaders, llvm::StringRef(secret.header).lower())) {
      scope.diags.Report(option->strings.front().span, Diag::kBadValue,
                         {"header", Quoted(secret.header),
                          "it says where a request goes or ends, so it cannot hold a secret"});
    }
  }
  layer.network.secrets.push_back(std::move(secret));
}

}  // namespace

bool CheckMethod(const ast::Word& method, Diagnostics& diags) {
  if (std::ranges::count(kMethods, method.text) > 0) return true;
  diags.Report(method.span, Diag::kUnknownMethod, {Quoted(method.text)})
      .Suggest(method.text, kMethods, "expected " + QuotedChoices(kMethods));
  return false;
}

void CheckNetworkRule(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  if (rule.verb.text == "secret") return CheckSecret(rule, scope, layer);
  if (rule.verb.text != "publish") return CheckHostRule(rule, scope, layer);
  for (const ast::Word& word : rule.words) {
    if (const std::optional<uint64_t> port = ParseCount(word, kMaxPort, scope.diags)) {
      layer.network.published.push_back({static_cast<uint16_t>(*port), scope.OriginOf(word.span)});
    }
  }
}

}  // namespace cordon::check
