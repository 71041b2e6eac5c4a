#include "compiler/policy/record_lookup.h"

#include <algorithm>
#include <array>

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

namespace cordon {
namespace {

// A fixed list, because a label of the workload's choice could spell a secret.
constexpr auto kKnownServices = std::to_array<llvm::StringLiteral>(
    {"_amqp",        "_autodiscover",    "_caldav",      "_caldavs",     "_carddav", "_carddavs",
     "_etcd-client", "_etcd-client-ssl", "_grpc",        "_grpclb",      "_http",    "_https",
     "_imap",        "_imaps",           "_kerberos",    "_kpasswd",     "_ldap",    "_ldaps",
     "_matrix",      "_matrix-fed",      "_mongodb",     "_mysql",       "_mysqlx",  "_pop3",
     "_pop3s",       "_postgresql",      "_redis",       "_sip",         "_sips",    "_ssh",
     "_submission",  "_submissions",     "_xmpp-client", "_xmpps-client"});

// "db.example.com" for "_mongodb._tcp.db.example.com". Empty for a name of no known service.
std::string HostOfService(llvm::StringRef name) {
  if (name.consume_front("_grpc_config.")) return name.str();
  auto [service, rest] = name.split('.');
  const bool known = llvm::is_contained(kKnownServices, service) &&
                     (rest.consume_front("_tcp.") || rest.consume_front("_udp."));
  return known ? rest.str() : "";
}

std::string WhyWithheld(const NetworkRules& rules, const std::string& name,
                        const NetworkDecision& decision) {
  if (decision.action == Action::kDeny) return "";
  if (decision.action == Action::kAsk) return "an `ask` rule lets no lookup leave the machine";
  bool named = false;
  bool restricted = false;
  for (const HostRule& rule : rules.hosts) {
    const uint16_t port = rule.pattern.ports ? rule.pattern.ports->first : 443;
    if (rule.action == Action::kDeny || !Matches(rule.pattern, rule.action, {name, {}, port}))
      continue;
    named = named ||
            (rule.pattern.kind == HostPattern::Kind::kName && FindLapse(rules, rule) == nullptr);
    restricted = restricted || rule.NeedsHttp() || rule.upload;
  }
  // Under a plain wildcard, a connection sends the same name to the same name server.
  return named || !restricted
             ? ""
             : "a wildcard with an HTTP block or a budget lets no lookup leave the machine; add a "
               "rule for this very name";
}

}  // namespace

RecordLookupDecision DecideRecordLookup(const NetworkRules& rules, std::string_view name) {
  const auto decide = [&](const std::string& each) {
    const NetworkDecision decision = DecideLookup(rules, each);
    return RecordLookupDecision{decision, each, WhyWithheld(rules, each, decision)};
  };
  RecordLookupDecision whole = decide(CanonicalName(name).value_or(std::string(name)));
  const std::string host = CanonicalName(name) ? HostOfService(whole.name) : "";
  const bool denied_by_rule =
      whole.host.action == Action::kDeny && whole.host.reason == NetworkDecision::Reason::kRule;
  if (host.empty() || denied_by_rule) return whole;
  RecordLookupDecision by_host = decide(host);
  return by_host.host.rule == nullptr && whole.host.rule != nullptr ? whole : by_host;
}

}  // namespace cordon
