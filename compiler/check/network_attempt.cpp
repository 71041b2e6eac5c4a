#include "compiler/check/network_attempt.h"

#include <llvm/ADT/StringExtras.h>

#include "compiler/check/block_lines.h"
#include "compiler/check/layer.h"
#include "compiler/check/numbers.h"
#include "compiler/policy/git_request.h"
#include "compiler/policy/network_evaluate.h"
#include "compiler/policy/network_path.h"
#include "compiler/policy/operation_match.h"
#include "support/text.h"

namespace cordon::check {
namespace {

std::string InQuotes(std::string_view text) { return '"' + Printable(text) + '"'; }

// Sets the operation's path, and the request that would carry it.
std::string_view SetServer(llvm::StringRef url, Attempt& attempt) {
  if (const std::string_view why = SetUrl(url, attempt); !why.empty()) return why;
  Operation& operation = attempt.operation;
  const std::string target =
      CarrierPath(operation.kind, llvm::StringRef(attempt.request_path).split('?').first.str());
  const std::optional<std::string> path = NormalizeRequestPath(target);
  if (!path) return "servers differ on where this path leads";
  attempt.method = "POST";
  attempt.request_path = *path;
  operation.path =
      operation.kind == Operation::Kind::kTool ? *path : ClassifyGitRequest(*path)->repository;
  return {};
}

// The attempt's server, for each URL of `list`. Without a list it is on standard input and output.
std::vector<Expectation> CheckServers(Operation::Kind kind, const ast::Statement* list,
                                      const Scope& scope, bool to_run) {
  const Attempt bare{.kind = Attempt::Kind::kOperation, .operation = {kind, "/"}};
  if (list == nullptr) return {{bare}};
  std::vector<Expectation> servers;
  for (const ast::String& string : list->strings) {
    const std::optional<std::string> url = CheckTestString(string, scope, to_run);
    if (!url) continue;
    Attempt attempt = bare;
    attempt.text = InQuotes(*url);
    if (const std::string_view why = SetServer(*url, attempt); !why.empty()) {
      scope.diags.Report(string.span, Diag::kBadHost, {Quoted(*url), why});
      continue;
    }
    servers.push_back({.attempt = std::move(attempt), .origin = scope.OriginOf(string.span)});
  }
  return servers;
}

}  // namespace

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

std::optional<std::string> CheckTestString(const ast::String& string, const Scope& scope,
                                           bool to_run) {
  const std::optional<Expansion> target = scope.Expand(string);
  if (!target) return std::nullopt;
  for (const ast::String::Part& part : string.parts) {
    if (to_run && part.kind == ast::String::Part::Kind::kParam &&
        !scope.params.at(part.text).param.value) {
      scope.diags.Report(part.span, Diag::kRequiredParam, {part.text});
    }
  }
  if (target->pending) return std::nullopt;
  return target->text;
}

std::vector<Expectation> CheckOperations(const ast::Statement& probe, const Scope& scope,
                                         bool to_run) {
  using enum Operation::Kind;
  const Operation::Kind kind = *OperationKindOf(probe.verb.text);
  const bool name_first = kind == kDelete || kind == kTool;
  const ast::Statement* const second = probe.options.empty() ? nullptr : &probe.options.front();
  const ast::Statement* const names = name_first ? &probe : second;
  std::vector<Expectation> servers =
      CheckServers(kind, name_first ? second : &probe, scope, to_run);
  if (kind == kFetch) {
    for (Expectation& server : servers) {
      server.attempt.text = OperationText(kind, server.attempt.text, "");
    }
    return servers;
  }
  if (names == nullptr) {
    scope.diags.Report(probe.verb.span, Diag::kBadValue,
                       {"attempt", "'push'", "name the ref, as in: to \"refs/heads/main\""});
    return {};
  }
  std::vector<Expectation> all;
  for (const ast::String& string : names->strings) {
    const std::optional<std::string> name = CheckTestString(string, scope, to_run);
    if (!name) continue;
    const std::string_view why = name->find('*') != std::string::npos
                                     ? "an attempt names one, with no wildcard"
                                     : WhyNoSuchName(kind, *name);
    if (!why.empty()) {
      scope.diags.Report(string.span, Diag::kBadValue,
                         {kind == kTool ? "tool" : "ref", Quoted(*name), why});
      continue;
    }
    for (Expectation each : servers) {
      if (!scope.Spend(sizeof each + name->size() + each.attempt.text.size(), string.span))
        return {};
      each.attempt.operation.name = *name;
      each.attempt.text = OperationText(kind, each.attempt.text, InQuotes(*name));
      each.origin = scope.OriginOf(string.span);
      all.push_back(std::move(each));
    }
  }
  return all;
}

void CheckCircumstances(const ast::Statement& line, const Scope& scope, bool to_run,
                        std::span<Expectation> expectations) {
  Attempt given;
  if (const ast::Statement* const after = line.Option("after")) {
    for (const ast::String& string : after->strings) {
      const std::optional<Path> path = scope.PathOf(string);
      if (!path || !CheckTestString(string, scope, to_run)) continue;
      given.text += (given.after_read.empty() ? " after read " : ", ") + InQuotes(path->ToString());
      given.after_read.push_back(*path);
    }
  }
  if (const ast::Statement* const upload = line.Option("upload")) {
    given.upload = ParseBytes(upload->words.front(), scope.diags);
    given.text += " upload " + upload->words.front().text;
  }
  if (const ast::Statement* const rate = line.Option("rate")) {
    given.rate = CheckRate(*rate, scope.diags);
    given.text += " rate " + rate->words.front().text + " per " + rate->words.back().text;
  }
  if (given.text.empty()) return;
  for (Expectation& expectation : expectations) {
    Attempt& attempt = expectation.attempt;
    if (attempt.endpoint.empty()) {
      scope.diags.Report(line.verb.span, Diag::kMisplacedOption,
                         {Quoted(given.text.substr(1)), "an attempt that names no host"});
      return;
    }
    if (!scope.Spend(given.text.size() + given.after_read.size() * sizeof(Path), line.verb.span)) {
      return;
    }
    attempt.text += given.text;
    attempt.after_read = given.after_read;
    attempt.upload = given.upload;
    attempt.rate = given.rate;
  }
}

}  // namespace cordon::check
