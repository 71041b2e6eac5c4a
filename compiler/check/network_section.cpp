// The `network` section.
#include <algorithm>
#include <array>

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/block_lines.h"
#include "compiler/check/host_pattern.h"
#include "compiler/check/layer.h"
#include "compiler/check/numbers.h"
#include "support/text.h"

namespace cordon::check {
namespace {

constexpr uint64_t kMaxPort = 65535;

constexpr std::array<std::string_view, 5> kFramingHeaders = {
    "host", "content-length", "transfer-encoding", "connection", "upgrade"};

void CheckGrantLimits(const ast::Statement& rule, const Scope& scope, HostRule& host) {
  if (const ast::Statement* const until = rule.Option("until")) {
    for (const ast::String& string : until->strings) {
      const std::optional<Path> pattern = CheckFilePattern(string, scope);
      if (!pattern) continue;
      const size_t bytes = sizeof(Path) + pattern->rest.size();
      if (!scope.Spend(rule.strings.size() * bytes, string.span)) break;
      host.until_read.push_back(*pattern);
    }
  }
  if (const ast::Statement* const upload = rule.Option("upload")) {
    host.upload = ParseBytes(upload->words.front(), scope.diags);
  }
  if (const ast::Statement* const rate = rule.Option("rate")) {
    host.rate = CheckRate(*rate, scope.diags);
  }
}

void CheckHostRule(const ast::Statement& rule, const Scope& scope, Layer& layer) {
  HostRule host{.action = ActionOf(rule.verb),
                .allow_private = rule.Option("private") != nullptr,
                .quiet = rule.Option("quiet") != nullptr};
  if (rule.has_body) CheckBlock(rule, scope, host);
  if (host.action == Action::kDeny) {
    scope.CheckOptions(rule, {"quiet"});
  } else {
    scope.CheckOptions(rule, {"private", "until", "upload", "rate"});
    CheckGrantLimits(rule, scope, host);
  }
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

bool IsParameterName(llvm::StringRef name) {
  return !name.empty() && llvm::all_of(name, [](char c) {
    return llvm::isAlnum(c) || llvm::StringRef("-._").contains(c);
  });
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
  if (const ast::Statement* const option = rule.Option("query")) {
    const std::optional<std::string> parameter =
        scope.TextOf(option->strings.front(), IsParameterName, "query parameter",
                     "use letters, digits, '-', '.' and '_'");
    if (!parameter) return;
    secret.form = SecretRule::Form::kQuery;
    secret.parameter = *parameter;
  }
  if (rule.Option("sigv4") != nullptr) {
    secret.form = SecretRule::Form::kSigV4;
    if (name.text == kAwsKeyIdVariable || name.text == kAwsSessionTokenVariable) {
      scope.diags.Report(name.span, Diag::kBadValue,
                         {"signing secret", Quoted(name.text),
                          "name the variable of the secret access key; this one goes with it"});
    }
  }
  layer.network.secrets.push_back(std::move(secret));
}

}  // namespace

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
