// Replaces a stand-in with the real value, in the header or the query parameter that a rule names.
#include <algorithm>

#include <llvm/ADT/STLExtras.h>

#include "audit/journal/base64.h"
#include "runtime-enforcer/confined/gateway/gateway_context.h"
#include "runtime-enforcer/confined/gateway/secrets/request_target.h"
#include "runtime-enforcer/confined/gateway/secrets/secret_filters.h"
#include "runtime-enforcer/confined/gateway/secrets/spellings.h"

namespace cordon::enforcer {
namespace {

// Replaces only the first, so that the workload cannot make a head grow without limit.
bool ReplaceOnce(std::string& text, const std::string& from, const std::string& to) {
  const size_t at = text.find(from);
  if (at != std::string::npos) text.replace(at, from.size(), to);
  return at != std::string::npos;
}

class SwapFilter : public HttpFilter {
 public:
  using HttpFilter::HttpFilter;

  void RequestHead(HttpHead head) override {
    std::vector<std::string>& used = link().report().secrets;
    for (const SecretRule* const rule : secrets_.RulesFor(link().endpoint())) {
      const Secret& secret = secrets_.Named(rule->name);
      const bool swapped =
          (rule->form == SecretRule::Form::kHeader && SwapInHeader(head, rule->header, secret)) ||
          (rule->form == SecretRule::Form::kQuery && SwapInQuery(head, rule->parameter, secret));
      if (swapped && !llvm::is_contained(used, rule->name)) used.push_back(rule->name);
    }
    link().RequestHead(std::move(head));
  }

  // A redirect, or a link to the next page, repeats the query. Masked, it would no longer work.
  void ReplyHead(HttpHead head) override {
    for (auto& [name, value] : head.fields) {
      const llvm::StringRef field = name;
      if (!field.equals_insensitive("location") && !field.equals_insensitive("link")) continue;
      for (const auto& [real, stand_in] : in_query_) {
        for (size_t links = 0; links < 8 && ReplaceOnce(value, real, stand_in);) ++links;
      }
    }
    link().ReplyHead(std::move(head));
  }

 private:
  bool SwapInHeader(HttpHead& head, const std::string& header, const Secret& secret) {
    const std::string& stand_in = secret.stand_ins().front().value;
    for (auto& [name, value] : head.fields) {
      if (!llvm::StringRef(name).equals_insensitive(header)) continue;
      llvm::StringRef encoded = value;
      std::optional<std::string> credentials;
      if (encoded.consume_front_insensitive("basic "))
        credentials = audit::DecodeBase64(encoded.trim());
      if (credentials && ReplaceOnce(*credentials, stand_in, secret.value())) {
        // Some services take the token as both the user and the password.
        ReplaceOnce(*credentials, stand_in, secret.value());
        const std::string swapped = audit::Base64(*credentials);
        secrets_.NoteBasicUse(secret, swapped);
        value = "Basic " + swapped;
        return true;
      }
      if (ReplaceOnce(value, stand_in, secret.value())) return true;
    }
    return false;
  }

  bool SwapInQuery(HttpHead& head, const std::string& parameter, const Secret& secret) {
    const std::string& stand_in = secret.stand_ins().front().value;
    RequestTarget target(head.target);
    for (auto& [name, value] : target.query) {
      if (!value || DecodeQueryPart(name) != parameter) continue;
      std::string decoded = DecodeQueryPart(*value);
      if (!ReplaceOnce(decoded, stand_in, secret.value())) continue;
      value = PercentEncode(decoded);
      head.target = target.ToString();
      if (secret.value().size() >= ValueFinder::kMinBytes)
        in_query_.emplace_back(PercentEncode(secret.value()), stand_in);
      return true;
    }
    return false;
  }

  Secrets& secrets_ = link().context().secrets;
  std::vector<std::pair<std::string, std::string>> in_query_;  // Each value and its stand-in.
};

}  // namespace

std::unique_ptr<HttpFilter> MakeSwapFilter(FilterLink& link, const HttpHead& request) {
  return MayCarrySecret(link, request) ? std::make_unique<SwapFilter>(link) : nullptr;
}

bool MayCarrySecret(FilterLink& link, const HttpHead& request) {
  // A reply to TRACE echoes the request.
  return link.report().tls && !llvm::StringRef(request.method).equals_insensitive("TRACE") &&
         link.context().secrets.AnyFor(link.endpoint());
}

}  // namespace cordon::enforcer
