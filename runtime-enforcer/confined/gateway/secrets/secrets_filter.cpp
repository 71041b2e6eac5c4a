#include "runtime-enforcer/confined/gateway/secrets/secrets_filter.h"

#include "runtime-enforcer/confined/gateway/gateway_context.h"

namespace cordon::enforcer {
namespace {

std::string PlainProxyCredentials(FilterLink& link) {
  const Proxy* const proxy = link.context().proxies.For(link.endpoint());
  return proxy != nullptr && !proxy->tunnels ? proxy->authorization : "";
}

class SecretsFilter : public HttpFilter {
 public:
  using HttpFilter::HttpFilter;

  void RequestHead(HttpHead head) override {
    Report& report = link().report();
    if (report.tls)
      report.secrets = link().context().secrets.Insert(link().endpoint(), head, mask_);
    if (const std::string credentials = PlainProxyCredentials(link()); !credentials.empty()) {
      // A proxy may quote the request, in an error page or for TRACE, with the padding escaped.
      const std::string word = credentials.substr(credentials.find(' ') + 1);
      if (!mask_.Add(word.substr(0, word.find('=')))) mask_.Add(credentials);
    }
    link().RequestHead(std::move(head));
  }

  void InterimReply(HttpHead head) override { link().InterimReply(Masked(std::move(head))); }
  void ReplyHead(HttpHead head) override { link().ReplyHead(Masked(std::move(head))); }
  void ReplyBody(std::string_view piece) override { link().ReplyBody(mask_.Feed(piece)); }
  void ReplyEnd(HttpFields trailers) override {
    link().ReplyBody(mask_.Finish());
    link().ReplyEnd(Masked({.fields = std::move(trailers)}).fields);
  }

 private:
  HttpHead Masked(HttpHead head) const {
    mask_.Apply(head.reason);
    for (auto& [name, value] : head.fields) {
      mask_.Apply(name);
      mask_.Apply(value);
    }
    return head;
  }

  Mask mask_;
};

}  // namespace

std::unique_ptr<HttpFilter> MakeSecretsFilter(FilterLink& link, const HttpHead& /*request*/) {
  const bool needed =
      link.context().secrets.AnyFor(link.endpoint()) || !PlainProxyCredentials(link).empty();
  return needed ? std::make_unique<SecretsFilter>(link) : nullptr;
}

}  // namespace cordon::enforcer
